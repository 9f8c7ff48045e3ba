"""Where a file's bytes lie: on their own, or inside an archive."""

from typing import NamedTuple

import polars as pl

MAX_FILE_BYTES = 256 * 2**20
RAW = -1  # `packing` of a loose file, or of a member of a plain tar
STREAM = -2  # of a member of a compressed tar; values from 0 up are zip's compression methods


class Stored(NamedTuple):
    frame: str  # the path that users see
    size: int
    file: str  # the file that holds it, relative to the location
    version: str  # of `file`
    span: int  # the bytes of `file` to read for it
    offset: int = 0  # where they start; in a compressed tar, the place in the unpacked stream
    packing: int = RAW
    packed: int = 0  # this and `crc` are a zip member's
    crc: int = 0
    fault: str | None = None  # why it will not be read


STORED = pl.Schema(
    {name: pl.Int64 if kind is int else pl.String for name, kind in Stored.__annotations__.items()}
)
