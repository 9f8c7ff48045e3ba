"""Each frame's own distance from real, and the most real share of a dataset."""

import logging
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import replacing
from sedd_ops.datasets.columns import FRAME_COLUMNS, Column, conform
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import frame_addresses
from sedd_ops.gap.distances import distances_to
from sedd_ops.scoring.embeddings import attribute_columns
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.model import StyleModel
from sedd_ops.style.views import Views

log = logging.getLogger(__name__)

_GROUPS = ("drive", "condition", "camera")
SELECTION_COLUMNS = {
    "location": Column(pl.String, "The frame's full path or URL."),
    **{name: FRAME_COLUMNS[name] for name in ("frame", *_GROUPS)},
    "score": Column(pl.Float64, "Its distance from the reference's centre; lower is more real."),
    "rank": Column(pl.Int64, "1 for the most real frame."),
    "kept": Column(pl.Boolean, "Whether it is in the share that was asked for."),
}
CROPS_PER_ZONE = 8
_SUFFIXES = (".txt", ".csv", ".parquet")


def check_request(keep: float, out: str | Path | None) -> None:
    if not 0 < keep <= 1:
        raise SeddError(f"--keep is {keep:g}: give a share above 0 and up to 1, such as 0.25.")
    if out and (Path(out).suffix.lower() not in _SUFFIXES or Path(out).expanduser().is_dir()):
        raise SeddError(
            f"--out is {out}: name a .txt file for the kept frames, or a .csv or .parquet file "
            "for every frame's score."
        )


def with_fixed_views(model: StyleModel) -> StyleModel:
    """The model with many crops at fixed places, in place of a few that the file's name chooses.

    They spread evenly over the same zones, so they estimate the same embedding with less noise.
    """
    featurizer = model.featurizer
    # A lattice: no two crops of a zone share a row or a column.
    steps = np.arange(CROPS_PER_ZONE)
    shares = (np.stack([3 * steps % CROPS_PER_ZONE, steps], axis=1) + 0.5) / CROPS_PER_ZONE
    zones = []
    for (rows, columns), (down, across) in product(featurizer.views.zones, shares.tolist()):
        top = round(rows[0] + down * (rows[1] - rows[0]), 6)
        left = round(columns[0] + across * (columns[1] - columns[0]), 6)
        zones.append(((top, top), (left, left)))
    views = Views(featurizer.views.size, tuple(zones))
    return replace(model, featurizer=Featurizer(featurizer.trunk, views, featurizer.form))


def rank_frames(
    dataset: Dataset, embeddings: np.ndarray, yardstick: Yardstick, *, keep: float, by: str | None
) -> pl.DataFrame:
    """`SELECTION_COLUMNS` and the attributes. Blank frames come last, whatever they score."""
    frames = dataset.frames
    group = pl.col(_grouping_column(by, frames)) if by else pl.lit(0)
    table = frames.with_columns(
        location=pl.Series(frame_addresses(dataset.source, frames)),
        score=distances_to(embeddings, yardstick.reference.centre),
        group=group,
    )
    table = table.sort("blank", "score", "checksum").with_row_index("rank", offset=1)
    # Taking frames by their place within their group gives every group its share to within a
    # frame, and the right total even where the groups are too small to be divided.
    place = ((pl.int_range(pl.len()) + 0.5) / pl.len()).over("group")
    count = max(int(keep * len(table) + 0.5), 1)
    table = table.with_columns(kept=place.rank("ordinal") <= count)
    for entry in dataset.account.left_out:
        if entry.is_frame:
            log.info("%s: left out: %s %s.", dataset.name, f"{entry.count:,}", entry.words)
    return conform(table.select(*SELECTION_COLUMNS, *attribute_columns(frames)), SELECTION_COLUMNS)


def write_selection(path: Path, table: pl.DataFrame) -> None:
    suffix = path.suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".txt":
            scratch.write_bytes(_as_lines(table.filter("kept")["location"].sort()))
        elif suffix == ".csv":
            table.with_columns(_inert(pl.col(pl.String))).write_csv(scratch)
        else:
            table.write_parquet(scratch)


def _grouping_column(by: str, frames: pl.DataFrame) -> str:
    columns = (*_GROUPS, *attribute_columns(frames))
    known = {name.removeprefix("attr."): name for name in columns if frames[name].count()}
    if by in known.values():
        return by
    if by not in known:
        raise SeddError(
            f"These frames have no {by} to group by: give --by one of {', '.join(known)}, "
            "or add the column with --attributes."
        )
    return known[by]


def _as_lines(locations: pl.Series) -> bytes:
    for location in locations:
        if location.strip().splitlines() != [location] or "\\" in location:
            raise SeddError(
                f"{location!r} would not read back from a list of lines: rename it, or write "
                "a .csv or .parquet file."
            )
    return "".join(f"{location}\n" for location in locations).encode()


def _inert(text: pl.Expr) -> pl.Expr:
    """A spreadsheet would run a cell that starts like a formula, unless a quote comes first."""
    is_formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]")
    is_number = text.str.contains(r"^[+-]?\d*\.?\d+([eE][+-]?\d+)?$")
    return pl.when(is_formula & ~is_number).then("'" + text).otherwise(text).name.keep()
