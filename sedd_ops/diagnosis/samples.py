"""The parts of a sample of frames that the model sees, held in memory to be changed many times."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.style.views import Views, view_seed
from sedd_ops.training.camera import jpeg

MARGIN = 8  # so that a filter sees what lies around a crop
PREVIEW_WIDTH = 480
COMMON_JPEG_QUALITY = 75


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # uint8 (height, width, 3)
    # (height, width, 1): the squared distance from the frame's middle, 1 at a corner
    radius2: np.ndarray


Edit = Callable[[Picture], np.ndarray]  # gives the picture's new uint8 pixels


@dataclass(frozen=True)
class Patches:
    """What a diagnosis keeps of one frame."""

    strip: Picture  # its crops with their margins, stacked
    preview: Picture  # the whole frame, to show
    thumbnail: Picture  # the whole frame, tiny, to measure its colours

    @property
    def crops(self) -> np.ndarray:
        side = self.strip.pixels.shape[1]
        return self.strip.pixels.reshape(-1, side, side, 3)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]


@dataclass(frozen=True)
class Sample:
    frames: pl.DataFrame
    original: list[Patches]
    stored_alike: dict[str, list[Patches]]  # in a common "codec", and at a common "resolution"


def common_width(datasets: Sequence[Dataset]) -> int:
    """The width of the narrowest dataset, since enlarging would add no detail."""
    return min(int(np.median(dataset.frames["width"])) for dataset in datasets)


def read_sample(dataset: Dataset, views: Views, width: int) -> Sample:
    found = {}
    for frame, pixels in read_pixels(dataset.source, dataset.frames):
        pixels = np.ascontiguousarray(pixels)
        scale = min(width / pixels.shape[1], 1)
        size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
        smaller = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        versions = (pixels, jpeg(pixels, COMMON_JPEG_QUALITY), smaller)
        found[frame] = [cut_patches(frame, version, views) for version in versions]
    original, codec, resolution = ([found[f][n] for f in dataset.frames["frame"]] for n in range(3))
    return Sample(dataset.frames, original, {"codec": codec, "resolution": resolution})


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
    return Patches(strip, preview, Picture(small[::4, ::4].copy(), preview.radius2[::4, ::4]))


def edited(sample: Iterable[Patches], edit: Edit) -> list[Patches]:
    """The sample with its crops and thumbnails edited. Previews stay, since few are shown."""
    return [
        replace(
            one,
            strip=replace(one.strip, pixels=edit(one.strip)),
            thumbnail=replace(one.thumbnail, pixels=edit(one.thumbnail)),
        )
        for one in sample
    ]


def all_crops(sample: Iterable[Patches]) -> np.ndarray:
    return np.concatenate([patches.crops for patches in sample])


def _mirrored(positions: np.ndarray, length: int) -> np.ndarray:
    folded = positions.astype(int) % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


def _radius2(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (2 * ((down - 0.5) ** 2 + (across - 0.5) ** 2))[..., None].astype(np.float32)
