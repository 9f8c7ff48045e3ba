"""A dataset as the measures see it: a table of frames and one embedding a frame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.units import Units, find_units, group_means

FEWEST_FRAMES = 5


@dataclass(frozen=True, eq=False)
class EmbeddedSet:
    name: str
    frames: pl.DataFrame  # frame, drive, index, camera, condition, checksum, blank, attr.*
    embeddings: np.ndarray  # (frames, dimensions), rows as in `frames`
    lost: dict[str, int] = field(default_factory=dict)  # read but not scored, by reason
    lost_blank: int = 0  # how many of the lost frames were blank
    # The JPEG thumbnails of some rows of `frames`. None where only embeddings are at hand.
    thumbnails: Callable[[pl.DataFrame], list[bytes | None]] | None = None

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
