"""Which square crops of a frame the trunk sees."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from sedd_ops.base.hashing import fingerprint, seed_from

Span = tuple[float, float]


def view_seed(frame: str) -> int:
    """The same scene gets the same views in every build, whatever its folder or file type."""
    return seed_from("views", PurePosixPath(frame).stem)


@dataclass(frozen=True)
class Views:
    """Crops at native resolution, one in each zone.

    A zone is a span of rows and a span of columns, as shares of the room that a crop has to move
    in, so one seed picks the same part of the scene at any resolution.
    """

    size: int
    zones: tuple[tuple[Span, Span], ...]

    @classmethod
    def of(cls, size: int, zones: Iterable[Any]) -> "Views":
        """From JSON, which has lists in place of tuples."""
        return cls(size, tuple((tuple(rows), tuple(columns)) for rows, columns in zones))

    @property
    def id(self) -> str:
        return fingerprint(astuple(self))

    def boxes(self, height: int, width: int, seed: int) -> np.ndarray:
        """(crops, 4): top, left, bottom and right, as shares of the frame."""
        corners = self._corners(height, width, seed)
        return np.minimum(np.hstack([corners, corners + self.size]) / ([height, width] * 2), 1.0)

    def cut(self, pixels: np.ndarray, seed: int) -> np.ndarray:
        """(crops, size, size, 3). A frame smaller than a crop is mirrored to fill it."""
        height, width = pixels.shape[:2]
        if min(height, width) < self.size:
            missing = [(0, max(self.size - side, 0)) for side in (height, width)]
            pixels = np.pad(pixels, [*missing, (0, 0)], mode="symmetric")
        corners = self._corners(height, width, seed)
        return np.stack([pixels[y : y + self.size, x : x + self.size] for y, x in corners])

    def _corners(self, height: int, width: int, seed: int) -> np.ndarray:
        spans = np.array(self.zones)  # (crops, axis, end)
        shares = np.random.default_rng(seed).uniform(spans[..., 0], spans[..., 1])
        return np.rint(shares * np.maximum([height - self.size, width - self.size], 0)).astype(int)


_SKY = ((0.0, 0.22), (0.05, 0.95))
_HORIZON = tuple(((0.25, 0.68), (column / 4, (column + 1) / 4)) for column in range(4))
_ROAD = ((0.72, 0.95), (0.1, 0.9))

# Most crops lie at mid-height, where a scene has the most detail; a broken sky or road still shows.
DEFAULT_VIEWS = Views(size=96, zones=(_SKY, *_HORIZON, _ROAD))
PAPER_VIEWS = Views(size=224, zones=(((0.4, 0.6), (0.4, 0.6)),))
