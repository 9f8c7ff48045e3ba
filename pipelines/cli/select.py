"""`sedd select`: keep the most real frames of a batch."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sedd_ops
from pipelines.cli.display import show
from pipelines.cli.frames import Location, frame_options
from sedd_ops.gap.wording import figure


def share(text: str) -> float:
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


@frame_options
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
    model: Annotated[
        str | None, typer.Option(help="A model file, frozen file or workspace.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="ResNet-18 weights, in place of a download.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Annotated[int | None, typer.Option(help="By default, the cores allowed.")] = None,
    selection: dict[str, Any],
) -> None:
    """Score each frame of a location, and keep the most real share."""
    table = sedd_ops.select(
        real,
        candidate,
        keep=keep,
        by=by,
        out=out,
        model=model,
        weights=weights,
        device=device,
        threads=threads,
        **selection,
    )
    kept = table.filter("kept")
    of_kept, of_all = (figure(part["score"].to_numpy().mean()) for part in (kept, table))
    show(
        f"Kept {len(kept):,} of {len(table):,} frames. On average they lie {of_kept} from real, "
        f"and all frames {of_all}.",
        f"Wrote {out}.",
    )
