"""The bytes of stored files, wherever they lie."""

import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import IO

import polars as pl

from sedd_ops.base.parallel import map_ahead
from sedd_ops.datasets.storage import archives
from sedd_ops.datasets.storage.archives import RAW, STORED, STREAM, Stored
from sedd_ops.datasets.storage.filesystem import Location

MAX_FILE_BYTES = 256 * 2**20
_AHEAD_BYTES = 256 * 2**20
_SPOOLED_BYTES = 64 * 2**20

Read = tuple[Stored, bytes | None, str | None]  # the content, or why there is none


def read_files(location: Location, files: pl.DataFrame) -> Iterator[Read]:
    """Each file whole, in the order best for its container, with a bounded look-ahead."""
    fault = pl.when(pl.col("size") > MAX_FILE_BYTES).then(
        pl.lit(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    )
    files = files.with_columns(fault=pl.coalesce("fault", fault))
    for stored in _rows(files.filter(pl.col("fault").is_not_null())):
        yield stored, None, stored.fault
    files = files.filter(pl.col("fault").is_null())
    direct = files.filter(pl.col("packing") != STREAM)
    is_large = pl.col("size") > _AHEAD_BYTES // (2 * location.readers)
    for rows, ahead in (
        (direct.filter(~is_large), 2 * location.readers),
        (direct.filter(is_large), 2),
    ):
        read = partial(_read, location)
        yield from map_ahead(read, _rows(rows), threads=location.readers, ahead=ahead)
    for stored, member in _streamed(location, files):
        yield stored, member.read(), None


def open_files(location: Location, files: pl.DataFrame) -> Iterator[tuple[Stored, IO[bytes]]]:
    """Each file as a seekable stream, for those too large to hold. The caller closes it."""
    for stored in _rows(files.filter(pl.col("packing") != STREAM)):
        yield stored, _open(location, stored)
    for stored, member in _streamed(location, files):
        # Seeking back in a compressed tar would unpack it again from its start.
        copy = tempfile.SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115
        shutil.copyfileobj(member, copy)
        copy.seek(0)
        yield stored, copy


def _rows(files: pl.DataFrame) -> Iterator[Stored]:
    return map(Stored._make, files.select(STORED.names()).iter_rows())


def _read(location: Location, stored: Stored) -> Read:
    content = location.read(stored.file, stored.version, stored.offset, stored.span)
    if stored.packing == RAW:
        return stored, content, None
    try:
        # One byte more than its size reaches the end, where the CRC is checked.
        member = archives.open_zip_member(io.BytesIO(content), stored)
        return stored, member.read(stored.size + 1), None
    except archives.DAMAGE:
        return stored, None, "damaged in its archive"


def _open(location: Location, stored: Stored) -> IO[bytes]:
    if stored.fault:
        return io.BytesIO()
    file = location.open(stored.file, stored.version, stored.offset, stored.span)
    if stored.packing == RAW:
        return file
    try:
        if stored.packing != zipfile.ZIP_STORED:
            return archives.open_zip_member(file, stored)
        start = stored.offset + archives.zip_data_start(file)
        return location.open(stored.file, stored.version, start, stored.size)
    except archives.DAMAGE:
        return io.BytesIO()  # its reader reports it like any other file that makes no sense


def _streamed(location: Location, files: pl.DataFrame) -> Iterator[tuple[Stored, IO[bytes]]]:
    """The members of compressed tars, in one pass over each. Listing has shown them to be whole."""
    rows = _rows(files.filter(pl.col("packing") == STREAM).sort("file", "offset"))
    for (path, version, size), members in groupby(
        rows, lambda row: (row.file, row.version, row.span)
    ):
        with location.open(path, version, 0, size) as file, archives.open_tar(file) as tar:
            for stored in members:
                yield stored, archives.open_tar_member(tar, stored)
