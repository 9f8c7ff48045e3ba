"""The parts of a sample of frames that the model sees, held in memory to be changed many times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sedd_ops.style.views import Views, view_seed

MARGIN = 8  # so that a filter sees what lies around a crop
PREVIEW_WIDTH = 480


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # uint8 (height, width, 3)
    # (height, width, 1): the squared distance from the frame's middle, 1 at a corner
    radius2: np.ndarray


@dataclass(frozen=True)
class Patches:
    frame: str
    strip: Picture  # its crops with their margins, stacked
    preview: Picture  # the whole frame, to show
    glance: Picture  # the whole frame, tiny, to measure its colours

    def changed(self, change: Callable[[Picture], np.ndarray]) -> "Patches":
        strip, glance = (replace(one, pixels=change(one)) for one in (self.strip, self.glance))
        return replace(self, strip=strip, glance=glance)

    @property
    def crops(self) -> np.ndarray:
        side = self.strip.pixels.shape[1]
        return self.strip.pixels.reshape(-1, side, side, 3)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]


def cut_patches(frame: str, pixels: np.ndarray, views: Views) -> Patches:
    height, width = pixels.shape[:2]
    corners = np.rint(views.boxes(height, width, view_seed(frame))[:, :2] * (height, width))
    offsets = np.arange(-MARGIN, views.size + MARGIN)
    rows = _mirrored(corners[:, 0, None, None] + offsets[:, None], height)  # (crops, side, 1)
    columns = _mirrored(corners[:, 1, None, None] + offsets, width)  # (crops, 1, side)
    strip = Picture(
        np.vstack(list(pixels[rows, columns])),
        np.vstack(list(_radius2(rows / height, columns / width))),
    )
    size = (PREVIEW_WIDTH, int(np.clip(PREVIEW_WIDTH * height / width, 1, 2 * PREVIEW_WIDTH)))
    small = cv2.resize(np.ascontiguousarray(pixels), size, interpolation=cv2.INTER_AREA)
    down, across = np.linspace(0, 1, size[1])[:, None], np.linspace(0, 1, size[0])
    preview = Picture(small, _radius2(down, across))
    return Patches(
        frame, strip, preview, Picture(small[::4, ::4].copy(), preview.radius2[::4, ::4])
    )


def all_crops(sample: Iterable[Patches]) -> np.ndarray:
    return np.concatenate([patches.crops for patches in sample])


def _mirrored(positions: np.ndarray, length: int) -> np.ndarray:
    folded = positions.astype(int) % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


def _radius2(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (2 * ((down - 0.5) ** 2 + (across - 0.5) ** 2))[..., None].astype(np.float32)
