"""What one look at a frame tells: whether it is night or blank, and its thumbnail."""

from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg

from sedd_ops.datasets.lighting import night_score

SURVEY_VERSION = 1  # part of the cache's key: raise it when a result here changes
THUMBNAIL_SIDE = 256
_FLAT_SPREAD = 1.5


@dataclass(frozen=True)
class Survey:
    night: float  # 0 to 1, from the pixels alone
    blank: bool  # black, white or of one colour
    thumbnail: bytes  # JPEG


def survey(pixels: np.ndarray) -> Survey:
    height, width = pixels.shape[:2]
    scale = THUMBNAIL_SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Sampling at twice the size, then averaging, costs the same for any frame and hardly aliases.
    doubled = cv2.resize(pixels, (2 * size[0], 2 * size[1]))
    small = cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)
    return Survey(
        night=night_score(small),
        blank=bool(cv2.meanStdDev(small)[1].max() < _FLAT_SPREAD),
        thumbnail=simplejpeg.encode_jpeg(small, quality=75, colorsubsampling="420"),
    )
