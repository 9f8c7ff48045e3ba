"""What is measured of each frame: its size, whether it is night, blank or grey, its thumbnail."""

import cv2
import numpy as np
import simplejpeg

from sedd_ops.base.hashing import checksum
from sedd_ops.datasets.appearance import is_blank, is_grey
from sedd_ops.datasets.decoding import MAX_PIXELS, Decoded, UnreadableFrame, decode, has_exif
from sedd_ops.datasets.lighting import night_score
from sedd_ops.datasets.pixels import may_have_bars
from sedd_ops.datasets.reading import Payload

FACTS_VERSION = 2  # part of the cache's key: raise it when decoded pixels or a fact here change
THUMBNAIL_SIDE = 256


def payload_checksum(payload: Payload) -> str:
    """A digest of the frame's bytes, and of any setting that changes their pixels."""
    content = payload.content
    if content is None:
        return checksum(f"unread {payload.error}".encode())
    digest = checksum(content if isinstance(content, bytes) else content.values.tobytes())
    return checksum(f"{digest} in {payload.bits} bits".encode()) if payload.bits else digest


def decode_frame(payload: Payload) -> tuple[dict[str, object], np.ndarray | None]:
    """The frame's facts with its thumbnail, and its pixels; or its error, and None."""
    if payload.content is None:
        return {"error": payload.error}, None
    try:
        decoded = decode(payload.content, payload.bits)
    except UnreadableFrame as error:
        return {"error": str(error)}, None
    return _facts(decoded, *decoded.pixels.shape[:2]), decoded.pixels


def preview_jpeg(payload: Payload) -> dict[str, object] | None:
    """The facts of a plain, sound JPEG, from a reduced decoding. None for any other frame."""
    content = payload.content
    if not isinstance(content, bytes) or has_exif(content):
        return None
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        if colours != "YCbCr" or height * width > MAX_PIXELS:
            return None
        # Any smaller, and the thumbnail would have less detail than that of a whole decoding.
        small = simplejpeg.decode_jpeg(content, min_width=3 * THUMBNAIL_SIDE, min_height=1)
    except ValueError:
        return None
    if may_have_bars(small):
        return None
    return _facts(Decoded(small, "jpeg", curve=None, bars=False), height, width)


def thumbnail_pixels(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    scale = THUMBNAIL_SIDE / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    # Sampling at twice the size, then averaging, costs the same for any frame and hardly aliases.
    doubled = cv2.resize(pixels, (2 * size[0], 2 * size[1]))
    return cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)


def _facts(decoded: Decoded, height: int, width: int) -> dict[str, object]:
    small = thumbnail_pixels(decoded.pixels)
    return {
        "width": width,
        "height": height,
        "codec": decoded.codec,
        "night": night_score(small),
        "blank": is_blank(small),
        "grey": is_grey(small),
        "bars": decoded.bars,
        "curve": decoded.curve,
        "thumbnail": simplejpeg.encode_jpeg(small, quality=75, colorsubsampling="420"),
    }
