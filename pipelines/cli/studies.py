"""Commands that examine the measure itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sedd_ops
from pipelines.cli.display import cell, show, show_json, show_table
from pipelines.cli.options import Folder, Json

if TYPE_CHECKING:
    from sedd_ops.studies.checks import Check
    from sedd_ops.studies.study import Study
    from sedd_ops.studies.validation import Validation


def validate(
    paper: Annotated[bool, typer.Option(help="Also train the paper's recipe.")] = True,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Test the measure with each camera as the reference in turn, beside FID."""
    validation = sedd_ops.Workspace(workspace).validate(with_paper=paper)
    if as_json:
        show_json(validation.as_dict())
    else:
        show_validation(validation)


def study(
    name: Annotated[str, typer.Argument(help="layers, ablation, grid, measures or tables.")],
    max_frames: Annotated[int | None, typer.Option(min=5, help="The most per dataset.")] = None,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Run one of the paper's experiments on this workspace."""
    found = sedd_ops.Workspace(workspace).study(name, max_frames=max_frames)
    if as_json:
        show_json(found.as_dict())
    else:
        show_study(found)


def starter(
    frames: Annotated[
        Path, typer.Argument(help="Where the public frames are kept. Those missing are downloaded.")
    ],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("head.safetensors"),
) -> None:
    """Rebuild the starter model's head from its public frames."""
    from sedd_ops.base.files import require_outside
    from sedd_ops.training.starter.build import build_starter

    require_outside(out, str(frames))
    build_starter(frames, out)
    show(f"Wrote {out}.")


def show_validation(validation: "Validation") -> None:
    """A row per check and a column per model or measure, then what lies behind the figures."""
    checks = {(check.name, check.recipe): check for check in validation.checks}
    recipes = list(dict.fromkeys(check.recipe for check in validation.checks))
    targets = {check.name: check.target for check in validation.checks}
    rows = [
        [name.replace("_", " "), target, *(_value(checks.get((name, one))) for one in recipes)]
        for name, target in targets.items()
    ]
    show_table(["Check", "Target", *recipes], rows, text_columns=2)
    show("", "* misses its target.", *validation.notes, "")
    for check in validation.checks:
        if check.recipe == recipes[0] or (check.recipe == "current" and check.met is False):
            show(f"{check.recipe}, {check.name.replace('_', ' ')}: {check.detail}", style="dim")


def _value(check: "Check | None") -> str:
    if check is None or check.value is None:
        return ""
    return f"{check.value:.3f}{' ' if check.met else '*'}"


def show_study(study: "Study") -> None:
    show_table(study.table.columns, ([cell(v) for v in row] for row in study.table.iter_rows()))
    show("", *study.sentences)
