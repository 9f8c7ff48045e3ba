"""Bytes to RGB pixels. The format is told by content, and a damaged file is never padded."""

import io
import re
import struct
from dataclasses import dataclass

import cv2
import kornia_rs
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from sedd_ops.base.parallel import usable_cores

MAX_PIXELS = 50_000_000
IMAGE = r"\.(?:png|jpe?g|jpe|jfif|webp|bmp|tiff?)$"
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF")
_PNG_HEADER = struct.Struct(">16xIIBB")
_PNG_MODES = {(8, 2): "rgb", (8, 6): "rgba"}  # by bit depth and colour type
# kornia's PNG decoder is twice as fast as OpenCV's but holds the GIL, so it wins on few cores only.
_FEW_CORES = usable_cores() <= 4
# Oddities that cameras write, which cost no pixels. Many stray bytes after a scan mean damage.
_HARMLESS_JPEG = re.compile(
    r"\b\d extraneous bytes|extraneous bytes before marker 0x(?:c|d[abd]|e|fe)"
    r"|JFIF revision|SOS parameters|Adobe color transform|subsampling"
)
# For each EXIF orientation: whether to mirror, then how many quarter turns to the left.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


class UnreadableFrame(Exception):
    """The bytes are not a whole image. The message says why, in a few words."""


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray  # uint8 (height, width, 3), RGB
    codec: str


def decode(content: bytes | np.ndarray) -> Decoded:
    if isinstance(content, np.ndarray):
        return Decoded(content, "video")
    if not content:
        raise UnreadableFrame("empty file")
    try:
        if content.startswith(b"\xff\xd8\xff"):
            return Decoded(_jpeg(content), "jpeg")
        if content.startswith(b"\x89PNG"):
            return Decoded(_png(content), "png")
        return _any_format(content)
    except (UnreadableFrame, MemoryError):
        raise
    except Image.UnidentifiedImageError:
        raise UnreadableFrame("not a PNG, JPEG, WebP, BMP or TIFF image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableFrame(f"more pixels than the limit of {MAX_PIXELS:,}") from None
    except Exception as error:  # decoders raise all kinds, plain Exception included
        raise UnreadableFrame(f"truncated or corrupt: {str(error)[:80]}") from None


def require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableFrame(f"{width}x{height} is more pixels than the limit of {MAX_PIXELS:,}")


def _jpeg(content: bytes) -> np.ndarray:
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        require_size(width, height)
        pixels = simplejpeg.decode_jpeg(content)  # strict, where Pillow fills a broken scan in
    except ValueError as error:
        if not _HARMLESS_JPEG.search(str(error)):
            raise
        return _any_format(content).pixels
    if colours in ("CMYK", "YCCK"):
        return _any_format(content).pixels
    return _upright(pixels, _open(content)) if content.find(b"Exif\0", 0, 2**17) > 0 else pixels


def _png(content: bytes) -> np.ndarray:
    width, height, *kind = _PNG_HEADER.unpack_from(content)
    require_size(width, height)
    mode = _PNG_MODES.get((kind[0], kind[1]))
    if mode and _FEW_CORES:
        pixels = kornia_rs.io.decode_image_png_u8(content, (height, width), mode)
        if mode == "rgba":  # packing takes 0.1 ms, and a strided view would slow each later step
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    else:  # not Pillow, which skips CRCs and pads missing rows
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
        if (pixels := cv2.imdecode(np.frombuffer(content, np.uint8), flags)) is None:
            raise UnreadableFrame("truncated or corrupt PNG")
    has_exif = b"eXIf" in content[: 2**16] or b"eXIf" in content[-(2**16) :]
    return _upright(pixels, _open(content)) if has_exif else pixels


def _any_format(content: bytes) -> Decoded:
    image = _open(content)
    require_size(*image.size)
    if image.mode.startswith("I;16"):  # Pillow would clip these at 255
        pixels = np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
    elif image.mode in ("I", "F"):
        raise UnreadableFrame("32-bit values, which are measurements and not a photo")
    else:
        image.info.pop("transparency", None)
        pixels = np.array(image.convert("RGB"))  # drops alpha without compositing
    return Decoded(_upright(pixels, image), str(image.format).lower())


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    try:
        mirror, turns = _UPRIGHT[image.getexif()[ExifTags.Base.Orientation]]
    except (KeyError, SyntaxError, struct.error):  # no turn, or garbled tags beside good pixels
        return pixels
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))
