"""Commands that measure and judge."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sedd_ops
from pipelines.cli.display import show, show_json, show_results, show_verdict
from pipelines.cli.frames import frame_options
from pipelines.cli.options import Folder, Json, Name, option_group

gate_options = option_group(
    "limits",
    "Gate",
    max=(float, "--max", "Pass when SEDD1's interval lies under this."),
    against=(str, "--against", "Pass when no worse than this baseline."),
    tolerance=(float, "--tolerance", "A share of the baseline's gap (0.05)."),
    max_excluded=(float, "--max-excluded", "The share left out that fails (0.25)."),
    max_missing=(float, "--max-missing", "The share of the baseline that may be absent (0.1)."),
    max_broken=(float, "--max-broken", "The share of broken frames that fails (0.05)."),
    new_look=(bool, "--new-look", "Accept pictures of another look or a smaller size."),
)
model_options = option_group(
    "settings",
    "Model and hardware",
    model=(str, "--model", "A model file, frozen file or workspace."),
    weights=(str, "--weights", "ResNet-18 weights, in place of a download."),
    device=(str, "--device", "auto, cpu, cuda or cuda:N."),
    precision=(str, "--precision", "auto, float32 or bfloat16."),
    threads=(int, "--threads", "By default, the cores allowed."),
)


@model_options
@frame_options
@gate_options
def compare(
    real: Annotated[str, typer.Argument(help="Real footage, or a file from `sedd freeze`.")],
    candidates: Annotated[list[str], typer.Argument(help="The locations to score.")],
    *,
    out: Annotated[Path | None, typer.Option(help="Write the reports to this folder.")] = None,
    summary: Annotated[Path | None, typer.Option(help="Write Markdown for a pull request.")] = None,
    peers: Annotated[
        list[str] | None, typer.Option("--with", help="Add a column: fid, kid or centre.")
    ] = None,
    settings: dict[str, Any],
    limits: dict[str, Any],
    selection: dict[str, Any],
    as_json: Json = False,
) -> None:
    """Score locations against real footage, on a seeded sample of 2,000 frames each."""
    results = sedd_ops.compare(
        real,
        *candidates,
        out=out,
        summary=summary,
        peers=peers or (),
        **settings,
        **limits,
        **selection,
    )
    if as_json:
        show_json(results.as_dict())
    else:
        show_results(results)
        for verdict in results.verdicts:
            show_verdict(verdict)
        if results.report:
            show(f"Report: {results.report}")
    raise typer.Exit(results.exit_code)


@gate_options
def gate(
    name: Name,
    *,
    limits: dict[str, Any],
    rolling: Annotated[
        bool, typer.Option("--rolling", help="Against the last of its series that passed.")
    ] = False,
    save: Annotated[bool, typer.Option("--save", help="Apply it to every candidate.")] = False,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Judge a dataset's SEDD1: exit 0 for a pass, 1 for a fail, 3 when it is inconclusive."""
    limits |= {"rolling": True} if rolling else {}
    verdict = sedd_ops.Workspace(workspace).gate(name, save=save, **limits)
    if as_json:
        show_json(verdict.as_dict())
    else:
        show_verdict(verdict)
    raise typer.Exit(verdict.exit_code)


def freeze(
    file: Annotated[Path, typer.Argument(help="The file to write.")], workspace: Folder = None
) -> None:
    """Write the model and the reference's embeddings to one file, which compare takes as REAL."""
    frozen = sedd_ops.Workspace(workspace).freeze(file)
    show(
        f"Wrote {file}: model {frozen.model_version} and reference {frozen.reference_version}, "
        f"of {len(frozen.reference):,} frames."
    )
