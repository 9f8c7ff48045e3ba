"""`sedd select`: keep the most real frames of a batch."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sedd_ops
from pipelines.cli.display import show
from pipelines.cli.frames import Location, frame_options
from pipelines.cli.gate import model_options
from sedd_ops.gap.wording import figure


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


@frame_options
@model_options
def select(
    real: Annotated[str, typer.Argument(help="Real footage, or a file from `sedd freeze`.")],
    candidate: Location,
    *,
    keep: Annotated[float, typer.Option(parser=share, help="The share to keep, such as 0.25.")],
    out: Annotated[
        Path, typer.Option(help="A .txt for the kept frames; a .csv or .parquet for all scores.")
    ],
    by: Annotated[
        str | None, typer.Option(help="Keep that share of each drive, condition or attribute.")
    ] = None,
    settings: dict[str, Any],
    selection: dict[str, Any],
) -> None:
    """Score each frame of a location, and keep the most real share."""
    table = sedd_ops.select(real, candidate, keep=keep, by=by, out=out, **settings, **selection)
    kept = table.filter("kept")
    of_kept, of_all = (figure(part["score"].to_numpy().mean()) for part in (kept, table))
    show(
        f"Kept {len(kept):,} of {len(table):,} frames. On average they lie {of_kept} from real, "
        f"and all frames {of_all}.",
        f"Wrote {out}.",
    )
