"""Commands that measure, judge and rank."""

from pathlib import Path
from typing import Annotated

import typer

import sedd_ops
from pipelines.cli import display
from pipelines.cli import options as o


def compare(
    context: typer.Context,
    real: Annotated[str, typer.Argument(help="Real footage, or a file from `sedd freeze`.")],
    candidates: Annotated[list[str], typer.Argument(help="The locations to score.")],
    out: Annotated[Path | None, typer.Option(help="Write the reports to this folder.")] = None,
    summary: Annotated[Path | None, typer.Option(help="Write Markdown for a pull request.")] = None,
    model: Annotated[
        str | None, typer.Option(help="A model file, frozen file or workspace.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="ResNet-18 weights, in place of a download.")
    ] = None,
    peers: Annotated[
        list[str] | None, typer.Option("--with", help="Add a column: fid, kid or centre.")
    ] = None,
    max: o.Max = None,
    against: o.Against = None,
    tolerance: o.Tolerance = None,
    max_excluded: o.MaxExcluded = None,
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
    as_json: o.Json = False,
) -> None:
    """Score locations against real footage, on a seeded sample of 2,000 frames each."""
    results = sedd_ops.compare(real, *candidates, **o.given(context, besides="real candidates"))
    if as_json:
        display.show_json(results.as_dict())
    else:
        display.show_results(results)
    raise typer.Exit(results.exit_code)


def inspect(
    context: typer.Context,
    location: o.Location,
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
    as_json: o.Json = False,
) -> None:
    """Say which frames of a location would be used, which left out, and why."""
    account = sedd_ops.inspect(location, **o.given(context, besides="location"))
    if as_json:
        display.show_json(account.as_dict())
    else:
        display.show_account(account)


def gate(
    context: typer.Context,
    name: o.Name,
    max: o.Max = None,
    against: o.Against = None,
    tolerance: o.Tolerance = None,
    max_excluded: o.MaxExcluded = None,
    save: Annotated[bool, typer.Option("--save", help="Apply it to every candidate.")] = False,
    workspace: o.Folder = None,
    as_json: o.Json = False,
) -> None:
    """Judge a dataset's SEDD1: exit 0 for a pass, 1 for a fail, 3 when it is inconclusive."""
    verdict = sedd_ops.Workspace(workspace).gate(**o.given(context, besides=""))
    (display.show_json if as_json else display.show_verdict)(verdict.as_dict())
    raise typer.Exit(verdict.exit_code)


def freeze(
    file: Annotated[Path, typer.Argument(help="The file to write.")], workspace: o.Folder = None
) -> None:
    """Write the model and the reference's embeddings to one file, which compare takes as REAL."""
    frozen = sedd_ops.Workspace(workspace).freeze(file)
    display.show(
        f"Wrote {file}: model {frozen.model_version} and reference {frozen.reference_version}, "
        f"of {len(frozen.reference):,} frames."
    )


def screen(
    names: Annotated[list[str], typer.Argument(help="Sibling datasets, or one with --by.")],
    baseline: Annotated[str | None, typer.Option(help="The variant to measure gains from.")] = None,
    by: Annotated[str | None, typer.Option(help="An attribute column of the dataset.")] = None,
    workspace: o.Folder = None,
    as_json: o.Json = False,
) -> None:
    """Rank render settings or sim-to-real methods, and say which differences are real."""
    screening = sedd_ops.Workspace(workspace).screen(*names, baseline=baseline, by=by)
    if as_json:
        display.show_json(screening.as_dict())
    else:
        display.show_screening(screening)


def diagnose(name: o.Name, workspace: o.Folder = None, as_json: o.Json = False) -> None:
    """Try camera-side fixes on a sample, and rank them by the gap that they close."""
    diagnosis = sedd_ops.Workspace(workspace).diagnose(name)
    if as_json:
        display.show_json(diagnosis.as_dict())
    else:
        display.show_diagnosis(diagnosis)
