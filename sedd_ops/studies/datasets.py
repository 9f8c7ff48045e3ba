"""A workspace's datasets as the studies see them, and how many frames a study may use."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.base.hashing import seed_from
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import FEWEST_FRAMES

HELD_OUT = ("val", "test")
_ORIGIN_OF_ROLE = {"reference": "real", "training": "synthetic"}


@dataclass(eq=False)
class StudyDataset:
    dataset: Dataset
    role: str
    origin: str | None = None  # real, synthetic, neural or enhanced. Unset: as the role implies.
    family: str | None = None  # its fleet or renderer. Unset: a family of its own.

    def __post_init__(self) -> None:
        self.origin = self.origin or _ORIGIN_OF_ROLE.get(self.role)
        self.family = self.family or self.name

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def is_rendered(self) -> bool:
        return self.origin not in ("real", None)

    def split(self, *names: str) -> Dataset:
        """The frames that lie in any of these splits."""
        return self.dataset.with_frames(self.dataset.frames.filter(pl.col("split").is_in(names)))


def with_role(datasets: Iterable[StudyDataset], role: str) -> list[StudyDataset]:
    return [one for one in datasets if one.role == role]


def halve(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset] | None:
    """Two parts without a drive in common, or where drives are too few, the start and the end.

    An odd seed gives the parts of the seed before it, swapped. None: there are too few frames.
    """
    frames = dataset.frames
    if len(frames) < 2 * FEWEST_FRAMES:
        return None
    places = np.array([seed_from(seed // 2, drive) for drive in frames["drive"]], np.uint64)
    rows = places.argsort(kind="stable")
    borders = np.flatnonzero(np.diff(places[rows])) + 1
    allowed = [cut for cut in borders if FEWEST_FRAMES <= cut <= len(frames) - FEWEST_FRAMES]
    middle = len(frames) // 2
    cut = min(allowed, key=lambda cut: abs(cut - middle), default=middle)
    first, second = (dataset.with_frames(frames[np.sort(part)]) for part in np.split(rows, [cut]))
    return (second, first) if seed % 2 else (first, second)


def frames_per_dataset(max_frames: int | None, *, budget: int, datasets: int) -> int:
    """The user's cap, or an even share of a budget, so that more datasets take no longer."""
    return max_frames or max(budget // max(datasets, 1), FEWEST_FRAMES)


def cap_sentence(cap: int) -> str:
    return f"It used at most {cap:,} frames per dataset; --max-frames changes that."
