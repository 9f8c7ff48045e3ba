"""Commands that keep a workspace."""

from pathlib import Path
from typing import Annotated

import typer

import sedd_ops
from pipelines.cli import display
from pipelines.cli import options as o

Port = typer.Option(min=1, max=65535, help="On 127.0.0.1.")


def add(
    context: typer.Context,
    name: o.Name,
    location: o.Location,
    role: Annotated[str, typer.Option(help="reference, training or candidate.")] = "candidate",
    origin: Annotated[str | None, typer.Option(help="real or synthetic, for validate.")] = None,
    family: Annotated[str | None, typer.Option(help="Its fleet or renderer, for validate.")] = None,
    layout: o.Layout = None,
    cameras: o.Cameras = None,
    conditions: o.Conditions = None,
    include: o.Include = None,
    exclude: o.Exclude = None,
    drive_pattern: o.DrivePattern = None,
    attributes: o.Attributes = None,
    max_frames: o.MaxFrames = None,
    night: o.Night = None,
    video_fps: o.VideoFps = None,
    workspace: o.Folder = None,
) -> None:
    """Add a dataset to sedd.toml, creating that file if needed."""
    frames = sedd_ops.Workspace(workspace).add(**o.given(context, besides=""))
    display.show(f"Added {name} as {role}: {frames:,} frames listed.")


def remove(name: o.Name, workspace: o.Folder = None) -> None:
    """Take a dataset off the benchmark. Its files are left alone."""
    sedd_ops.Workspace(workspace).remove(name)
    display.show(f"Removed {name}.")


def refresh(
    names: Annotated[
        list[str] | None, typer.Argument(help="Only these, under the current model.")
    ] = None,
    workspace: o.Folder = None,
    as_json: o.Json = False,
) -> None:
    """Materialize every asset: read what is new, train if needed, score, and write the reports."""
    from pipelines.launch import run_refresh

    home = sedd_ops.Workspace(workspace).home
    results = run_refresh(home, names or [])
    if as_json:
        display.show_json(results.as_dict())
    else:
        display.show_results(results)
    # A bad batch in the inbox is that batch's failure; a dataset that was asked for is this run's.
    asked_for = names or home.settings().datasets
    for row in results.rows:
        if row.status == "failed" and row.name in asked_for:
            raise sedd_ops.SeddError(row.notes[0])


def ui(port: Annotated[int, Port] = 3000, workspace: o.Folder = None) -> None:
    """Run the Dagster UI and daemon, with the inbox sensor and the scheduled refresh."""
    from pipelines.servers import serve_dagster

    serve_dagster(sedd_ops.Workspace(workspace).home, port)


def mlflow(port: Annotated[int | None, Port] = None, workspace: o.Folder = None) -> None:
    """Run MLflow's UI on this workspace's model versions."""
    from pipelines.servers import serve_mlflow

    serve_mlflow(sedd_ops.Workspace(workspace).home, port)


def clean(workspace: o.Folder = None) -> None:
    """Delete cached work that no dataset refers to."""
    display.show(f"Freed {sedd_ops.Workspace(workspace).clean() / 1e6:,.1f} MB.")


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to build it.")] = Path("sedd-demo"),
    as_json: o.Json = False,
) -> None:
    """Build a small sample workspace and refresh it."""
    from sedd_ops.demo.build import build_demo, describe_demo
    from sedd_ops.progress import say

    build_demo(folder)
    refresh(None, folder, as_json)
    say(describe_demo(folder))
