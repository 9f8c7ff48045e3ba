"""A dataset as the measures see it: a table of frames and one embedding per frame."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import seed_from
from sedd_ops.gap.pictures import Picture

FEWEST_FRAMES = 5
FEWEST_DRIVES = 5
MOST_UNITS = 128
FEWEST_BLOCKS, MOST_BLOCKS = 8, 20


@dataclass(frozen=True)
class Units:
    """The independent pieces of a set. Neighbouring frames are near copies, so frames never are.

    They are whole drives, pools of drives where there are many, or contiguous blocks of frames
    where there are few.
    """

    names: tuple[str, ...]
    of_frame: np.ndarray  # (frames,) positions in `names`
    counts: np.ndarray  # (units,) frames in each
    drives: int

    @property
    def are_blocks(self) -> bool:
        return self.drives < FEWEST_DRIVES

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader must know about an interval that rests on these units."""
        if not self.are_blocks:
            return ()
        these = "this drive" if self.drives == 1 else f"these {self.drives} drives"
        return (
            f"With fewer than {FEWEST_DRIVES} drives, the interval comes from blocks of frames "
            f"and describes {these} only.",
        )


class Original(Protocol):
    """The files behind a set. Each method returns None when they can no longer be read."""

    def jpeg_quality(self, frames: pl.DataFrame) -> int | None: ...

    def level_step(self, frames: pl.DataFrame) -> float | None:
        """The typical step between the levels that these frames use: 1 unless they are banded."""
        ...

    def embed_as(
        self, frames: pl.DataFrame, *, scale: float, codec: str | None, quality: int
    ) -> np.ndarray | None:
        """Embed these rows after resizing them and passing them through a lossy codec."""
        ...


@dataclass(frozen=True, eq=False)
class EmbeddedSet:
    name: str
    frames: pl.DataFrame  # frame, drive, index, camera, condition, checksum, blank, attr.*
    embeddings: np.ndarray  # (frames, dimensions), rows as in `frames`
    lost: dict[str, int] = field(default_factory=dict)  # read but not scored, by reason
    lost_blank: int = 0  # how many of the lost frames were blank
    # The JPEG thumbnails of some rows of `frames`. None where only embeddings are at hand.
    thumbnails: Callable[[pl.DataFrame], list[bytes | None]] | None = None
    left_out: pl.DataFrame | None = None  # the rows that `lost` counts, where they are known
    unread: int = 0  # frames that a cap on the frames passed over
    original: Original | None = None  # None where only embeddings are at hand

    def __post_init__(self) -> None:
        if len(self.frames) != len(self.embeddings):
            raise SeddError(
                f"{self.name}: {len(self.frames)} frames have {len(self.embeddings)} embeddings; "
                "give one row of embeddings for each frame."
            )
        if not np.isfinite(self.embeddings.sum(dtype=np.float64)):
            raise SeddError(
                f"{self.name}: some embeddings are not finite numbers; "
                "embed it again, or train a new model."
            )

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def read(self) -> int:
        """How many frames were read, scored or not."""
        return len(self) + sum(self.lost.values())

    @cached_property
    def units(self) -> Units:
        return find_units(self.frames)

    @cached_property
    def unit_means(self) -> np.ndarray:
        return group_means(self.embeddings, self.units.of_frame)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.units.counts @ self.unit_means / len(self)

    @property
    def grouping_columns(self) -> list[str]:
        """The columns that frames can be grouped by, where they hold any value."""
        attributes = [name for name in self.frames.columns if name.startswith("attr.")]
        names = ("condition", "camera", *attributes, "drive")
        return [name for name in names if self.frames[name].null_count() < len(self)]

    def take(self, rows: np.ndarray) -> "EmbeddedSet":
        """The same set with only the rows at these positions."""
        return replace(self, frames=self.frames[rows], embeddings=self.embeddings[rows])

    def sample(self, size: int) -> "EmbeddedSet":
        """At most `size` frames, always the same ones whatever the order of the rows."""
        if len(self) <= size:
            return self
        chosen = np.random.default_rng(0).choice(len(self), size, replace=False)
        return self.take(self.frames["frame"].arg_sort().to_numpy()[np.sort(chosen)])

    def pictures(self, frames: pl.DataFrame) -> Iterator[Picture | None]:
        """The thumbnails of these rows, decoded one at a time; None for each that is not cached."""
        jpegs = self.thumbnails(frames) if self.thumbnails else [None] * len(frames)
        return (Picture.decode(jpeg) if jpeg else None for jpeg in jpegs)

    def require_enough(self) -> None:
        if len(self) < FEWEST_FRAMES:
            reasons = ", ".join(f"{n} {reason}" for reason, n in self.lost.items() if n)
            left_out = f" (left out: {reasons})" if reasons else ""
            raise SeddError(
                f"{self.name}: too few frames to score: found {len(self)}{left_out}, "
                f"need at least {FEWEST_FRAMES}; add more usable frames."
            )


def even_samples(sets: list[EmbeddedSet], total: int) -> list[EmbeddedSet]:
    """At most `total` frames in all, shared evenly; what a small set leaves goes to the others."""
    allowed = 0
    for done, size in enumerate(sorted(map(len, sets))):
        allowed = max(total // (len(sets) - done), 1)
        if size > allowed:
            break
        total -= size
    return [one.sample(allowed) for one in sets]


def find_units(frames: pl.DataFrame) -> Units:
    drives = frames["drive"].unique()
    if len(drives) < FEWEST_DRIVES:
        blocks = np.clip(round(math.sqrt(len(frames))), FEWEST_BLOCKS, MOST_BLOCKS)
        size = pl.len().over("drive").cast(pl.Int64)
        place = pl.struct("index", "frame").rank("ordinal").over("drive").cast(pl.Int64) - 1
        blocks_in_drive = (size * int(blocks) / len(frames)).ceil().cast(pl.Int64)
        block = place * blocks_in_drive // size
        unit = frames.select(pl.format("{}#{}", "drive", block)).to_series()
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
