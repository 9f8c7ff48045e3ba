"""Commands that say what to change."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sedd_ops
from pipelines.cli.display import show, show_json, show_table
from pipelines.cli.options import Folder, Json, Name
from sedd_ops.base.errors import SeddError
from sedd_ops.gap.wording import figure, percent, span

if TYPE_CHECKING:
    from sedd_ops.diagnosis.findings import Diagnosis
    from sedd_ops.gap.screening import Screening

log = logging.getLogger("sedd_ops.diagnosis")  # shown on standard error, so --json stays JSON


def screen(
    names: Annotated[list[str], typer.Argument(help="Sibling datasets, or one with --by.")],
    baseline: Annotated[str | None, typer.Option(help="The variant to measure gains from.")] = None,
    by: Annotated[str | None, typer.Option(help="An attribute column of the dataset.")] = None,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Rank render settings or sim-to-real methods, and say which differences are real."""
    screening = sedd_ops.Workspace(workspace).screen(*names, baseline=baseline, by=by)
    if as_json:
        show_json(screening.as_dict())
    else:
        show_screening(screening)


def diagnose(
    name: Name,
    lut: Annotated[
        Path | None,
        typer.Option(metavar="FILE.cube", dir_okay=False, help="Write the colour fixes as a LUT."),
    ] = None,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Try camera-side fixes on a sample, and rank them by the gap that they close."""
    if lut and lut.suffix.lower() != ".cube":
        raise SeddError(f"{lut} cannot hold the LUT: give --lut a name that ends in .cube.")
    diagnosis = sedd_ops.Workspace(workspace).diagnose(name, lut=lut)
    if as_json:
        show_json(diagnosis.as_dict())
    else:
        show_diagnosis(diagnosis)
    if lut and diagnosis.lut:
        fixes, closed = ", ".join(diagnosis.lut.fixes), percent(diagnosis.lut.share_closed)
        log.info("Wrote %s (%s), which closes %s of the gap.", lut, fixes, closed)
    elif lut:
        log.warning("%s was not written: no colour fix clearly narrows the gap.", lut)


def show_screening(screening: "Screening") -> None:
    cells = [
        [one.name, f"{one.frames:,}", figure(one.sedd1.value), span(one.sedd1.interval)]
        for one in screening.ranking
    ]
    show_table(["Variant", "Frames", "SEDD1", "95% interval"], cells)
    show("", *screening.sentences)


def show_diagnosis(diagnosis: "Diagnosis") -> None:
    show(*diagnosis.sentences, "")
    cells = [
        [fix.name, fix.advice, percent(fix.share_closed), figure(fix.gain), span(fix.gain_interval)]
        for fix in diagnosis.fixes
    ]
    if cells:
        show_table(["Fix", "How", "Closes", "Gain", "95% interval"], cells, text_columns=2)
    show(f"Report: {diagnosis.report}")
