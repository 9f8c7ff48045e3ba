"""The independent pieces of a set. Neighbouring frames are near copies, so frames never are."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.base.hashing import seed_from

FEWEST_DRIVES = 5
MOST_UNITS = 128
FEWEST_BLOCKS, MOST_BLOCKS = 8, 20


@dataclass(frozen=True)
class Units:
    """Whole drives; pools of drives where there are many; contiguous blocks where there are few."""

    names: tuple[str, ...]
    of_frame: np.ndarray  # (frames,) positions in `names`
    counts: np.ndarray  # (units,) frames in each
    drives: int

    @property
    def are_blocks(self) -> bool:
        return self.drives < FEWEST_DRIVES


def find_units(frames: pl.DataFrame) -> Units:
    drives = frames["drive"].unique()
    if len(drives) < FEWEST_DRIVES:
        blocks = np.clip(round(math.sqrt(len(frames))), FEWEST_BLOCKS, MOST_BLOCKS)
        size = pl.len().over("drive").cast(pl.Int64)
        place = pl.struct("index", "frame").rank("ordinal").over("drive").cast(pl.Int64) - 1
        in_drive = (size * int(blocks) / len(frames)).ceil().cast(pl.Int64)
        unit = frames.select(pl.format("{}#{}", "drive", place * in_drive // size)).to_series()
    elif len(drives) > MOST_UNITS:
        # Pools of independent drives are independent too, and keep every matrix small.
        pools = [str(seed_from(drive) % MOST_UNITS) for drive in drives]
        unit = frames["drive"].replace_strict(drives, pools)
    else:
        unit = frames["drive"]
    names, of_frame = number_groups(unit)
    return Units(tuple(names), of_frame, np.bincount(of_frame), len(drives))


def number_groups(values: pl.Series) -> tuple[list[str], np.ndarray]:
    """The distinct values in order, and each row's position among them."""
    return values.unique().sort().to_list(), values.rank("dense").to_numpy().astype(np.intp) - 1


def group_means(
    embeddings: np.ndarray, groups: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """(groups, dimensions) in float64 over `rows`, a column at a time so that nothing is copied."""
    counts = np.bincount(groups)
    means = np.empty((len(counts), embeddings.shape[1]))
    for i, column in enumerate(embeddings.T):
        means[:, i] = np.bincount(groups, column[rows]) / counts
    return means
