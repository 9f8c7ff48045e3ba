"""Commands that examine the measure itself."""

from pathlib import Path
from typing import Annotated

import typer

import sedd_ops
from pipelines.cli import display
from pipelines.cli import options as o


def validate(
    paper: Annotated[bool, typer.Option(help="Also train the paper's recipe.")] = True,
    workspace: o.Folder = None,
    as_json: o.Json = False,
) -> None:
    """Check order accuracy on unseen datasets, and that damage never passes for realism."""
    validation = sedd_ops.Workspace(workspace).validate(with_paper=paper)
    if as_json:
        display.show_json(validation.as_dict())
    else:
        display.show_validation(validation)


def study(
    name: Annotated[str, typer.Argument(help="layers, ablation, grid, measures or tables.")],
    max_frames: Annotated[int | None, typer.Option(min=5, help="The most a dataset.")] = None,
    workspace: o.Folder = None,
    as_json: o.Json = False,
) -> None:
    """Run one of the paper's experiments on this workspace."""
    found = sedd_ops.Workspace(workspace).study(name, max_frames=max_frames)
    if as_json:
        display.show_json(found.as_dict())
    else:
        display.show_study(found)


def starter(
    frames: Annotated[Path, typer.Argument(help="The folder of public frames.")],
    out: Annotated[Path, typer.Option(help="The file to write.")] = Path("head.safetensors"),
) -> None:
    """Rebuild the starter model's head from its public frames."""
    from sedd_ops.files import require_outside
    from sedd_ops.starter.build import build_starter

    require_outside(out, str(frames))
    build_starter(frames, out)
    display.show(f"Wrote {out}.")
