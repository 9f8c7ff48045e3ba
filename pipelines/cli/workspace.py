"""Commands that keep a workspace."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import sedd_ops
from pipelines.cli.display import show, show_failed_gates, show_json, show_results
from pipelines.cli.frames import Location, frame_options
from pipelines.cli.options import Folder, Json, Name

Port = typer.Option(min=1, max=65535, help="On 127.0.0.1.")


@frame_options
def add(
    name: Name,
    location: Location,
    *,
    selection: dict[str, Any],
    role: Annotated[
        str | None, typer.Option(help="reference, training or candidate (the default).")
    ] = None,
    series: Annotated[str | None, typer.Option(help="The builds that it belongs with.")] = None,
    origin: Annotated[str | None, typer.Option(help="real, synthetic, neural or enhanced.")] = None,
    family: Annotated[str | None, typer.Option(help="Its fleet or renderer, for validate.")] = None,
    workspace: Folder = None,
) -> None:
    """Add a dataset to sedd.toml, creating that file if needed."""
    opened = sedd_ops.Workspace(workspace)
    given = {"role": role, "series": series, "origin": origin, "family": family, **selection}
    frames = opened.add(name, location, **given)
    show(f"Added {name} as {opened.home.settings().datasets[name].role}: {frames:,} frames listed.")


def remove(name: Name, workspace: Folder = None) -> None:
    """Take a dataset off the benchmark. Its files are left alone."""
    from pipelines.launch import tell_dagster

    opened = sedd_ops.Workspace(workspace)
    opened.remove(name)
    tell_dagster(opened.home)
    show(f"Removed {name}.")


def refresh(
    names: Annotated[list[str] | None, typer.Argument(help="Only these, without training.")] = None,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Materialize every asset: read what is new, train if needed, score, and write the reports."""
    from pipelines.launch import run_refresh

    home = sedd_ops.Workspace(workspace).home
    results = run_refresh(home, names or None)
    if as_json:
        show_json(results.as_dict())
    else:
        show_results(results)
        show(f"Report: {results.report}")
        if results.verdicts:
            show_failed_gates(results.verdicts)
    # A bad batch in the inbox is that batch's failure; a dataset that was asked for is this run's.
    asked_for = names or home.settings().datasets
    for row in results.rows:
        if row.status == "failed" and row.name in asked_for:
            raise sedd_ops.SeddError(row.notes[0])


def ui(port: Annotated[int, Port] = 3000, workspace: Folder = None) -> None:
    """Run the Dagster UI and daemon, with the inbox sensor and the scheduled refresh."""
    from pipelines.servers import serve_dagster

    serve_dagster(sedd_ops.Workspace(workspace).home, port)


def mlflow(port: Annotated[int | None, Port] = None, workspace: Folder = None) -> None:
    """Run MLflow's UI on this workspace's model versions."""
    from pipelines.servers import serve_mlflow

    serve_mlflow(sedd_ops.Workspace(workspace).home, port)


def clean(workspace: Folder = None) -> None:
    """Delete cached work that no dataset refers to."""
    show(f"Freed {sedd_ops.Workspace(workspace).clean() / 1e6:,.1f} MB.")


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to build it.")] = Path("sedd-demo"),
    as_json: Json = False,
) -> None:
    """Build a small sample workspace and refresh it."""
    from sedd_ops.demo.build import build_demo, describe_demo

    build_demo(folder)
    refresh(None, folder, as_json)
    print(describe_demo(folder), file=sys.stderr)
