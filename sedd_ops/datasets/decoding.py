"""Bytes to RGB pixels. The format is told by content, and a damaged file is never padded."""

import io
import re
import struct
from dataclasses import dataclass

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from sedd_ops.datasets.formats import LFS_FAULT, LFS_POINTER
from sedd_ops.datasets.pixels import from_linear, without_bars
from sedd_ops.datasets.png import decode_png

MAX_PIXELS = 50_000_000
JPEG_START = b"\xff\xd8\xff"
_PILLOW_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PPM")
_PNG_SIZE = struct.Struct(">16xII")
# Oddities that cameras write, which cost no pixels. Many stray bytes after a scan mean damage.
_HARMLESS_JPEG = re.compile(
    r"\b\d extraneous bytes|extraneous bytes before marker 0x(?:c|d[abd]|e|fe)"
    r"|JFIF revision|SOS parameters|Adobe color transform|subsampling"
)
_FINISHED_LAYER = re.compile(r"(?i)(?:^|\.)(?:rgba?|combined|beauty|final_?(?:image|color))$")
# For each EXIF orientation: whether to mirror, then how many quarter turns to the left.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


class UnreadableFrame(Exception):
    """The bytes are not a whole image. The message says why, in a few words."""


@dataclass(frozen=True)
class Samples:
    """A picture as it is stored."""

    values: np.ndarray  # (height, width, 3), RGB: uint8, uint16 or float
    codec: str
    curve: str | None = None  # the transfer curve that they were converted from


@dataclass(frozen=True)
class Decoded:
    """A picture as it is scored."""

    pixels: np.ndarray  # uint8 (height, width, 3), sRGB
    codec: str
    curve: str | None
    bars: bool


def decode(content: bytes | Samples, bits: int | None = None) -> Decoded:
    """`bits` says how many bits of 16-bit samples are used."""
    samples = read_samples(content)
    values, curve = samples.values, samples.curve
    if values.dtype == np.uint16:
        values = _eight_bits(values, bits or 16)
    elif values.dtype != np.uint8:
        if np.median(values[::8, ::8]) > 1:
            raise UnreadableFrame("most of its values are above 1, which is white: expose it")
        values, curve = from_linear(values), "linear"
    pixels = without_bars(values)
    return Decoded(pixels, samples.codec, curve, bars=pixels.shape != values.shape)


def read_samples(content: bytes | Samples) -> Samples:
    if isinstance(content, Samples):
        return content
    if not content:
        raise UnreadableFrame("empty file")
    if content.startswith(LFS_POINTER):
        raise UnreadableFrame(LFS_FAULT)
    try:
        if content.startswith(JPEG_START):
            return Samples(_jpeg(content), "jpeg")
        if content.startswith(b"\x89PNG"):
            return Samples(_png(content), "png")
        if content.startswith(b"v/1\x01"):
            return Samples(_exr(content), "exr")
        if content.startswith((b"II*\0", b"MM\0*", b"II+\0")):
            return Samples(_tiff(content), "tiff")
        if content.startswith((b"P5", b"P6")):
            require_size(*_open(content).size)
            return Samples(_with_opencv(content), "ppm")
        return _with_pillow(content)
    except (UnreadableFrame, MemoryError):
        raise
    except Image.UnidentifiedImageError:
        raise UnreadableFrame("not a PNG, JPEG, WebP, BMP, TIFF, PPM or EXR image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableFrame(f"more pixels than the limit of {MAX_PIXELS:,}") from None
    except Exception as error:  # decoders raise all kinds, plain Exception included
        raise UnreadableFrame(f"truncated or corrupt: {str(error)[:80]}") from None


def require_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableFrame(f"{width}x{height} is more pixels than the limit of {MAX_PIXELS:,}")


def as_rgb(values: np.ndarray) -> np.ndarray:
    """Repeats a grey channel, and drops alpha without compositing."""
    values = np.atleast_3d(values)
    if values.shape[2] < 3:
        return np.repeat(values[..., :1], 3, axis=2)
    return np.ascontiguousarray(values[..., :3])


def _eight_bits(values: np.ndarray, bits: int) -> np.ndarray:
    if bits < 16 and values.max() >> bits:
        raise UnreadableFrame(f"values up to {values.max():,} need more than {bits} bits")
    return (values >> (bits - 8)).astype(np.uint8)


def _jpeg(content: bytes) -> np.ndarray:
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        require_size(width, height)
        pixels = simplejpeg.decode_jpeg(content)  # strict, where Pillow fills a broken scan in
    except ValueError as error:
        if _HARMLESS_JPEG.search(str(error)):
            return _with_pillow(content).values
        # Devices pad a scan with zeros. If the zeros stand in for lost data, it now ends early.
        scan, end, _ = content.rpartition(b"\xff\xd9")
        if not scan.endswith(bytes(8)):
            raise
        return _jpeg(scan.rstrip(b"\0") + bytes(4) + end)
    if colours in ("CMYK", "YCCK"):
        return _with_pillow(content).values
    return _upright(pixels, _open(content)) if has_exif(content) else pixels


def has_exif(jpeg: bytes) -> bool:
    return jpeg.find(b"Exif\0", 0, 2**17) > 0


def _png(content: bytes) -> np.ndarray:
    require_size(*_PNG_SIZE.unpack_from(content))
    pixels = decode_png(content)
    if pixels is None:
        pixels = _with_opencv(content)  # not Pillow, which skips CRCs and pads missing rows
    is_tagged = b"eXIf" in content[: 2**16] or b"eXIf" in content[-(2**16) :]
    return _upright(pixels, _open(content)) if is_tagged else pixels


def _tiff(content: bytes) -> np.ndarray:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        require_size(page.imagewidth, page.imagelength)
        if page.bitspersample <= 8:  # Pillow knows palettes and CMYK, but cuts deeper samples
            return _with_pillow(content).values
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(content):
            raise UnreadableFrame("truncated TIFF")
        if page.dtype is None or (page.dtype.kind != "f" and page.dtype != np.uint16):
            raise UnreadableFrame("signed or 32-bit integers, which are not a photo")
        if page.compression == 1 and page.bitspersample % 16 == 0:
            values = page.asarray()  # OpenCV garbles separate planes and half floats
            return as_rgb(np.moveaxis(values, 0, -1) if page.axes == "SYX" else values)
        if page.axes == "SYX":
            raise UnreadableFrame("a compressed TIFF in separate planes: save it interleaved")
    return _with_opencv(content)


def _exr(content: bytes) -> np.ndarray:
    import OpenEXR

    for part in OpenEXR.File(io.BytesIO(content), header_only=True).parts:
        first, last = part.header["dataWindow"]
        require_size(*(last.astype(int) - first + 1).tolist())
    file = OpenEXR.File(io.BytesIO(content), num_threads=0)
    layers = {name: layer.pixels for part in file.parts for name, layer in part.channels.items()}
    if not layers:
        raise UnreadableFrame("truncated or corrupt EXR")
    finished = [name for name in layers if _FINISHED_LAYER.search(name)]
    if not finished and len(layers) > 1:
        raise UnreadableFrame(f"no RGB or Combined layer among {', '.join(layers)[:80]}")
    return as_rgb(layers[min(finished or layers, key=len)]).astype(np.float32)


def _with_opencv(content: bytes) -> np.ndarray:
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    values = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if values is None:
        raise UnreadableFrame("truncated or corrupt")
    return values


def _with_pillow(content: bytes) -> Samples:
    image = _open(content)
    require_size(*image.size)
    image.info.pop("transparency", None)
    pixels = np.array(image.convert("RGB"))  # drops alpha without compositing
    return Samples(_upright(pixels, image), str(image.format).lower())


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=_PILLOW_FORMATS)


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    try:
        mirror, turns = _UPRIGHT[image.getexif()[ExifTags.Base.Orientation]]
    except (KeyError, SyntaxError, struct.error):  # no turn, or garbled tags beside good pixels
        return pixels
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))
