"""What one look at a frame tells: whether it is night or blank, and its thumbnail."""

from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg

from sedd_ops.base.hashing import checksum
from sedd_ops.datasets.decoding import UnreadableFrame, decode
from sedd_ops.datasets.lighting import night_score
from sedd_ops.datasets.reading import Payload

FACTS_VERSION = 1  # part of the cache's key: raise it when a result here changes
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


def payload_checksum(payload: Payload) -> str:
    content = payload.content
    if content is None:
        return checksum(f"unread {payload.error}".encode())
    return checksum(content if isinstance(content, bytes) else content.tobytes())


def decode_frame(payload: Payload) -> tuple[dict[str, object], np.ndarray | None]:
    """The frame's facts with its thumbnail, and its pixels; or its error, and None."""
    if payload.content is None:
        return {"error": payload.error}, None
    try:
        decoded = decode(payload.content)
    except UnreadableFrame as error:
        return {"error": str(error)}, None
    look = survey(decoded.pixels)
    facts = {
        "width": decoded.pixels.shape[1],
        "height": decoded.pixels.shape[0],
        "codec": decoded.codec,
        "night": look.night,
        "blank": look.blank,
        "thumbnail": look.thumbnail,
    }
    return facts, decoded.pixels
