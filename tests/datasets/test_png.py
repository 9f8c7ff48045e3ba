import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sedd_ops.datasets.png import decode_png

ROWS = bytes([0, 1, 2, 3, 4, 5, 6]) * 3  # 2 x 3 RGB pixels, each row after its filter's number


def chunk(kind, content):
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def png(*chunks, width=2, height=3, kind=(8, 2, 0, 0, 0)):
    header = chunk(b"IHDR", struct.pack(">II", width, height) + bytes(kind))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IEND", b"")


def data(rows=ROWS):
    return chunk(b"IDAT", zlib.compress(rows))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([3, 4]), st.integers(0, 99))
def test_every_filter_gives_pillows_pixels(width, height, channels, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 256, (height, 1 + width * channels), np.uint8)
    rows[:, 0] %= 5
    packed = zlib.compress(rows.tobytes())
    content = png(
        chunk(b"tEXt", b"Comment\0hello"),
        chunk(b"IDAT", packed[:7]),
        chunk(b"IDAT", packed[7:]),
        width=width,
        height=height,
        kind=(8, 2 if channels == 3 else 6, 0, 0, 0),
    )
    pixels = decode_png(content)
    np.testing.assert_array_equal(pixels, np.asarray(Image.open(io.BytesIO(content)))[..., :3])
    assert pixels.flags.c_contiguous


def test_no_cut_or_changed_byte_goes_unnoticed():
    content = png(data())
    assert decode_png(content) is not None
    for place in range(len(content)):
        changed = content[:place] + bytes([content[place] ^ 16]) + content[place + 1 :]
        assert decode_png(content[:place]) is None
        assert decode_png(changed) is None


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(png(), id="no data"),
        pytest.param(png(data(ROWS[:14])), id="a row too few"),
        pytest.param(png(data(ROWS * 1000)), id="rows too many"),
        pytest.param(png(data(b"\x05" + ROWS[1:])), id="unknown filter"),
        pytest.param(png(chunk(b"IDAT", zlib.compress(ROWS)[:-4] + bytes(4))), id="wrong Adler"),
        pytest.param(png(chunk(b"WHAT", b""), data()), id="unknown critical chunk"),
        pytest.param(png(data(), kind=(8, 2, 0, 0, 1)), id="interlaced"),
        pytest.param(png(data(), width=1, kind=(16, 2, 0, 0, 0)), id="16 bits"),
        pytest.param(png(data(b""), height=0), id="no rows"),
    ],
)
def test_any_other_file_is_left_to_the_general_decoder(content):
    assert decode_png(content) is None
