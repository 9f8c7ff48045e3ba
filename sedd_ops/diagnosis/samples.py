"""Reading a dataset's sample once: as it is, through one codec, and at one resolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.diagnosis.patches import Patches, cut_patches
from sedd_ops.style.views import Views
from sedd_ops.training.camera import jpeg

COMMON_JPEG_QUALITY = 75


@dataclass(frozen=True)
class Sample:
    frames: pl.DataFrame
    original: list[Patches]
    alike: dict[str, list[Patches]]  # by "codec" and "resolution"


def common_width(datasets: Sequence[Dataset]) -> int:
    """The narrowest dataset's, since enlarging would add no detail."""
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
