"""Decoding the commonest PNGs twice as fast as libpng, without holding the GIL.

Most of libpng's time goes into zlib. So ISA-L inflates the rows, and FFmpeg is given them as an
uncompressed PNG, which leaves it only their filters to undo.
"""

import struct

import cv2
import numpy as np
from isal import igzip_lib, isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_HEADER_END = 33  # of the signature and the IHDR chunk
# By bit depth, colour type, compression, filtering and interlacing.
_CHANNELS = {bytes([8, 2, 0, 0, 0]): 3, bytes([8, 6, 0, 0, 0]): 4}
_LAST_FILTER = 4
_BLOCK_BYTES = 2**16 - 1  # the most that an uncompressed deflate block holds
_END = b"\0\0\0\0IEND\xaeB`\x82"


def decode_png(content: bytes) -> np.ndarray | None:
    """The RGB pixels of a flawless 8-bit RGB or RGBA file whose size the caller has checked.

    Any other file gives None, so that a general decoder stays the judge of what is damaged.
    """
    import av  # slow to import

    channels = _CHANNELS.get(content[24:29])
    if not content.startswith(_SIGNATURE + b"\0\0\0\rIHDR") or channels is None:
        return None
    width, height = struct.unpack_from(">II", content, 16)
    packed = _image_data(content)
    rows = _inflate(packed, height, 1 + width * channels) if packed and width and height else None
    if rows is None:
        return None
    decoder = av.CodecContext.create("png", "r")
    decoder.thread_count = 1
    try:
        (frame,) = decoder.decode(av.Packet(_uncompressed_png(content[:_HEADER_END], rows)))
    except (av.FFmpegError, ValueError):
        return None
    pixels = frame.to_ndarray()
    if channels == 4:
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return np.ascontiguousarray(pixels)


def _image_data(content: bytes) -> bytes | None:
    """The IDAT chunks joined, or None if any chunk is cut short, corrupt or out of place."""
    view, start = memoryview(content), len(_SIGNATURE)
    parts: list[memoryview] = []
    previous = b""
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        end = start + 8 + length
        if content[end : end + 4] != isal_zlib.crc32(view[start + 4 : end]).to_bytes(4):
            return None
        if kind == b"IEND":
            return b"".join(parts)
        is_optional = kind.isalpha() and kind[:1].islower() and kind != b"acTL"
        if kind == b"IDAT" and (previous == b"IDAT" or not parts):
            parts.append(view[start + 8 : end])
        elif previous and not is_optional:
            return None
        start, previous = end + 4, kind
    return None


def _inflate(packed: bytes, height: int, row_bytes: int) -> bytes | None:
    """The filtered rows, or None unless the stream holds exactly those."""
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB)
    try:
        rows = inflater.decompress(packed, height * row_bytes + 1)
    except isal_zlib.error:  # type: ignore[misc]  # its stub calls the class an instance
        return None
    is_whole = inflater.eof and len(rows) == height * row_bytes
    return rows if is_whole and max(rows[::row_bytes]) <= _LAST_FILTER else None


def _uncompressed_png(header: bytes, rows: bytes) -> bytes:
    stream: list[bytes | memoryview] = [b"\x78\x01"]
    for start in range(0, len(rows), _BLOCK_BYTES):
        block = memoryview(rows)[start : start + _BLOCK_BYTES]
        is_last = start + _BLOCK_BYTES >= len(rows)
        stream += [struct.pack("<?HH", is_last, len(block), len(block) ^ 0xFFFF), block]
    stream.append(isal_zlib.adler32(rows).to_bytes(4))
    length = sum(map(len, stream)).to_bytes(4)
    unchecked_crc = bytes(4)  # FFmpeg reads it only when asked to
    return b"".join([header, length, b"IDAT", *stream, unchecked_crc, _END])
