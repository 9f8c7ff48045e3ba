"""Where in the frame the gap lies: in one frame, and over a whole dataset.

An embedding is the mean over a frame's crops, so the crops' offsets from real, measured along the
gap, average to the gap exactly. Each crop's part of that sum is its share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sedd_ops.gap.intervals import TINY
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.reports.pictures import Crops, Pictures

ROWS, COLUMNS = 9, 16
POOLED_FRAMES = 300
FEWEST_CROPS = 4
# Single crops are noisy, so each also counts in the cells around it.
_SPREAD = np.array([-1 / ROWS, -1 / COLUMNS, 1 / ROWS, 1 / COLUMNS])
_OVERLAY_STEPS = 4  # pixels of the overlay per tile; the browser smooths the rest
# From clear through yellow to red, as red, green, blue and opacity.
_RAMP = np.array([[255, 214, 0, 0], [255, 150, 0, 105], [255, 0, 60, 165]])


@dataclass(frozen=True)
class FrameHeat:
    """How far each tile of one frame is from real."""

    boxes: np.ndarray  # (rows, columns, 4)
    gaps: np.ndarray  # (rows, columns)

    @classmethod
    def of(cls, tiles: Crops, centre: np.ndarray, pictures: Pictures) -> "FrameHeat":
        """A tile's two worst neighbours count for a third, so that an area outranks a speck."""
        own = pictures.local_gaps(tiles.embeddings - centre)
        around = sliding_window_view(np.pad(own, 1, mode="reflect"), (3, 3)).reshape(*own.shape, 9)
        neighbours = np.sort(np.delete(around, 4, axis=-1))[..., -2:]
        return cls(tiles.boxes, (2 * own + neighbours.mean(axis=-1)) / 3)

    @property
    def scale(self) -> tuple[float, float]:
        """The gaps that are drawn clear and red. An even frame's noise is not stretched to red."""
        low = float(np.median(self.gaps))
        return low, max(float(self.gaps.max()), 1.2 * low, low + 0.1)

    def overlay(self) -> bytes:
        """A PNG to stretch over the frame. Each point is a mean of the tiles around it."""
        centres = (self.boxes[..., :2] + self.boxes[..., 2:]) / 2
        smooth = _nearness(centres[:, 0, 0]) @ self.gaps @ _nearness(centres[0, :, 1]).T
        stops = np.linspace(*self.scale, len(_RAMP))
        red, green, blue, opacity = (np.interp(smooth, stops, channel) for channel in _RAMP.T)
        pixels = np.dstack([blue, green, red, opacity]).round().astype(np.uint8)
        return cv2.imencode(".png", pixels)[1].tobytes()

    def worst_tiles(self, count: int) -> list[int]:
        """Positions among the flattened tiles, worst first. No two of them mostly overlap."""
        boxes = self.boxes.reshape(-1, 4)
        apart = 0.8 * (boxes[0, 2:] - boxes[0, :2])
        chosen: list[int] = []
        for tile in np.argsort(-self.gaps.ravel(), kind="stable").tolist():
            if all((abs(boxes[tile, :2] - boxes[other, :2]) >= apart).any() for other in chosen):
                chosen.append(tile)
            if len(chosen) == count:
                break
        return chosen


@dataclass(frozen=True)
class Heat:
    """The local gap by position, over many frames."""

    cells: list[list[float | None]]  # None where too few crops reach
    thirds: dict[str, float]  # the mean over the top, middle and bottom of the frame
    frames: int
    low: float
    high: float


def crop_shares(crops: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(frames, crops) from (frames, crops, dimensions). A frame's shares add up to 1."""
    offsets = crops - centre
    along = np.einsum("fcd,fd->fc", offsets, offsets.mean(axis=1))
    return along / np.maximum(along.sum(axis=1, keepdims=True), TINY)


def pooled_heat(
    embedded: EmbeddedSet, reference: Reference, real_crops: Sequence[Crops], pictures: Pictures
) -> Heat | None:
    """The gap by position, against real crops of the same position: sky is compared with sky."""
    offset = embedded.centre - reference.centre
    direction = offset / max(float(np.linalg.norm(offset)), TINY)

    def by_position(crops: Crops) -> np.ma.MaskedArray:
        top, left, bottom, right = (crops.boxes.reshape(-1, 4) + _SPREAD).T[:, :, None]
        along = ((crops.embeddings - reference.centre) @ direction).ravel()
        # (crops, rows) and (crops, columns): the part of each cell's side that a crop covers.
        tall: np.ndarray = np.diff(np.clip(np.arange(ROWS + 1), top * ROWS, bottom * ROWS))
        wide: np.ndarray = np.diff(np.clip(np.arange(COLUMNS + 1), left * COLUMNS, right * COLUMNS))
        cover = tall.T @ wide
        thin = cover <= min(FEWEST_CROPS, cover.max() / 4)
        return (tall.T * along) @ wide / np.ma.masked_where(thin, cover)

    sample = embedded.sample(POOLED_FRAMES)
    own = pictures.crops(sample.name, sample.frames["frame"].to_list())
    if own is None:
        return None
    cells = by_position(own)
    if real_crops:
        cells -= np.ma.stack([by_position(crops) for crops in real_crops]).mean(axis=0).filled(0)
    bands = zip(("top", "middle", "bottom"), np.ma.reshape(cells, (3, -1)), strict=True)
    thirds = {name: float(band.mean()) for name, band in bands if np.ma.count(band)}
    return Heat(cells.tolist(), thirds, len(sample), float(cells.min()), float(cells.max()))


def _nearness(centres: np.ndarray) -> np.ndarray:
    """(points, tiles): weights that spread the tiles of one axis over evenly spaced points."""
    count = _OVERLAY_STEPS * len(centres)
    points = (np.arange(count) + 0.5) / count
    return np.stack([np.interp(points, centres, one) for one in np.eye(len(centres))], axis=1)
