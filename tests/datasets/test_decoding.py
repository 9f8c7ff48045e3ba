import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from sedd_ops.datasets.decoding import UnreadableFrame, decode
from tests.datasets.trees import encode, picture

CLEAN = picture()
GREY = np.repeat(CLEAN[..., :1], 3, axis=2)
PALETTE = Image.fromarray(CLEAN).quantize()
ALPHA = picture("alpha")[..., 0] // 100


def by_pillow(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


def sixteen_bit(pixels, extension):
    return cv2.imencode(extension, pixels.astype(np.uint16) * 257)[1].tobytes()


LOSSLESS = {
    "png": (encode(CLEAN), CLEAN),
    "png with more after it": (encode(CLEAN) + b"trailer", CLEAN),
    "png with a wrong alpha": (encode(np.dstack([CLEAN, ALPHA])), CLEAN),
    "png with a transparent colour": (
        encode(CLEAN, transparency=tuple(CLEAN[0, 0].tolist())),
        CLEAN,
    ),
    "png of 16 bits": (sixteen_bit(CLEAN[..., ::-1], ".png"), CLEAN),
    "png of 16 bits with alpha": (sixteen_bit(np.dstack([CLEAN[..., ::-1], ALPHA]), ".png"), CLEAN),
    "png of 16 grey bits": (sixteen_bit(GREY[..., 0], ".png"), GREY),
    "png in grey": (encode(GREY[..., 0]), GREY),
    "png in grey with alpha": (encode(np.dstack([GREY[..., 0], ALPHA])), GREY),
    "png with a palette": (encode(PALETTE, transparency=bytes(9)), PALETTE.convert("RGB")),
    "png of one pixel": (encode(CLEAN[:1, :1]), CLEAN[:1, :1]),
    "webp": (encode(CLEAN, "webp", lossless=True), CLEAN),
    "webp with alpha": (
        encode(np.dstack([CLEAN, ALPHA]), "webp", lossless=True, exact=True),
        CLEAN,
    ),
    "bmp": (encode(CLEAN, "bmp"), CLEAN),
    "tiff with alpha": (encode(np.dstack([CLEAN, ALPHA]), "tiff", compression="tiff_lzw"), CLEAN),
    "tiff of 16 bits": (sixteen_bit(CLEAN[..., ::-1], ".tiff"), CLEAN),
    "tiff in cmyk": (encode(Image.fromarray(CLEAN).convert("CMYK"), "tiff"), CLEAN),
}


@pytest.mark.parametrize("case", LOSSLESS)
def test_an_odd_file_gives_the_clean_pixels(case):
    content, expected = LOSSLESS[case]
    decoded = decode(content)
    np.testing.assert_array_equal(decoded.pixels, np.asarray(expected), strict=True)
    assert decoded.codec == case.split()[0]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpegs_match_pillow(mode, progressive):
    content = encode(Image.fromarray(CLEAN).convert(mode), "jpeg", progressive=progressive)
    np.testing.assert_array_equal(decode(content).pixels, by_pillow(content))


def test_stray_bytes_between_a_jpeg_s_parts_are_harmless():
    content = encode(CLEAN, "jpeg")
    for odd in (content[:20] + bytes(30) + content[20:], content + b"trailer"):
        np.testing.assert_array_equal(decode(odd).pixels, decode(content).pixels)


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encode(CLEAN, kind, exif=exif)
    np.testing.assert_array_equal(decode(content).pixels, by_pillow(content))


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    st.sampled_from(
        [encode(CLEAN, kind) for kind in ("png", "jpeg", "webp", "bmp", "tiff")]
        + [encode(PALETTE), encode(CLEAN, "jpeg", progressive=True)]
    ),
    st.floats(0, 0.98),
)
def test_a_truncated_file_is_never_padded(content, share):
    with pytest.raises(UnreadableFrame):
        decode(content[: int(share * len(content))])


@pytest.mark.parametrize("content", [encode(CLEAN), encode(PALETTE), encode(CLEAN, "jpeg")])
def test_a_hole_in_a_file_is_noticed(content):
    with pytest.raises(UnreadableFrame, match="corrupt"):
        decode(content[:-200] + bytes(20) + content[-180:-170] + content[-20:])


@pytest.mark.parametrize("image", [CLEAN, PALETTE])
def test_a_png_with_a_wrong_crc_is_refused(image):
    content = bytearray(encode(image))
    content[-13] ^= 1
    with pytest.raises(UnreadableFrame, match="corrupt"):
        decode(bytes(content))


@pytest.mark.parametrize("image", [CLEAN, PALETTE])
def test_a_png_with_too_few_rows_is_refused(image):
    png = bytearray(encode(image))
    struct.pack_into(">I", png, 20, 2 * len(CLEAN))
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    with pytest.raises(UnreadableFrame, match="truncated"):
        decode(bytes(png))


def test_too_many_pixels_are_refused_from_the_header():
    png, jpeg, bmp = (bytearray(encode(CLEAN, kind)) for kind in ("png", "jpeg", "bmp"))
    struct.pack_into(">II", png, 16, 60_000, 60_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 60_000, 60_000)
    struct.pack_into("<II", bmp, 18, 8_000, 8_000)
    for content in (png, jpeg, bmp):
        with pytest.raises(UnreadableFrame, match="limit of 50,000,000"):
            decode(bytes(content))


def test_real_frames_match_pillow(frames):
    for folder in frames.glob("*/*"):
        content = min(filter(Path.is_file, folder.rglob("*"))).read_bytes()
        assert np.array_equal(decode(content).pixels, by_pillow(content)), folder
