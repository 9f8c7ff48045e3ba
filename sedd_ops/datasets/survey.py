"""What one look at a frame tells: whether it is night or blank, and its thumbnail."""

from dataclasses import dataclass

import numpy as np
import simplejpeg

SURVEY_VERSION = 0


@dataclass(frozen=True)
class Survey:
    night: float
    blank: bool
    thumbnail: bytes


def survey(pixels: np.ndarray) -> Survey:
    step = max(1, pixels.shape[1] // 256)
    small = np.ascontiguousarray(pixels[::step, ::step])
    return Survey(float(small.mean() < 55), bool(small.std() < 2), simplejpeg.encode_jpeg(small))
