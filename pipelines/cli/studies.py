"""Commands that examine the measure itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sedd_ops
from pipelines.cli.display import cell, show, show_json, show_table
from pipelines.cli.options import Folder, Json

if TYPE_CHECKING:
    from sedd_ops.studies.study import Study
    from sedd_ops.studies.validation import Validation


def validate(
    paper: Annotated[bool, typer.Option(help="Also train the paper's recipe.")] = True,
    workspace: Folder = None,
    as_json: Json = False,
) -> None:
    """Check order accuracy on unseen datasets, and that damage never passes for realism."""
    validation = sedd_ops.Workspace(workspace).validate(with_paper=paper)
    if as_json:
        show_json(validation.as_dict())
    else:
        show_validation(validation)


def study(
    name: Annotated[str, typer.Argument(help="layers, ablation, grid, measures or tables.")],
    max_frames: Annotated[int | None, typer.Option(min=5, help="The most a dataset.")] = None,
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
    frames: Annotated[Path, typer.Argument(help="The folder of public frames.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("head.safetensors"),
) -> None:
    """Rebuild the starter model's head from its public frames."""
    from sedd_ops.base.files import require_outside
    from sedd_ops.training.starter.build import build_starter

    require_outside(out, str(frames))
    build_starter(frames, out)
    show(f"Wrote {out}.")


def show_validation(validation: "Validation") -> None:
    outcomes = {True: "met", False: "MISSED", None: ""}
    cells = [
        [
            c.recipe,
            c.name.replace("_", " "),
            cell(c.value),
            c.target or "",
            outcomes[c.met],
            c.detail,
        ]
        for c in validation.checks
    ]
    show_table(["Recipe", "Check", "Value", "Target", "", "Detail"], cells, text_columns=6)
    show("", *validation.notes)


def show_study(study: "Study") -> None:
    show_table(study.table.columns, ([cell(v) for v in row] for row in study.table.iter_rows()))
    show("", *study.sentences)
