"""Parquet files that are written whole and show any later damage."""

import errno
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from sedd_ops.base.files import replacing
from sedd_ops.base.hashing import checksum, fingerprint


def write_table(path: Path, table: pl.DataFrame, *, compress: bool = True) -> None:
    with replacing(path) as scratch:
        pq.write_table(
            table.to_arrow(),
            scratch,
            compression="zstd" if compress else "none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )


def read_table(path: Path, columns: Sequence[str] | None = None) -> pl.DataFrame | None:
    """None if the file is missing or provably damaged. A passing fault of the system is raised."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(columns, use_threads=False)
            if table.num_rows != file.metadata.num_rows:
                return None
        return pl.DataFrame(table if columns is None else table.select(columns))
    except (OSError, KeyError, UnicodeError, pa.ArrowException) as error:
        # Arrow reports a bad page as an OSError too, but without an error number.
        is_passing = getattr(error, "errno", None) not in (None, errno.ENOENT)
        if is_passing or isinstance(error, MemoryError):
            raise
        return None


def table_fingerprint(table: pl.DataFrame) -> str:
    """A digest of the values. CSV is the one form that no library upgrade changes."""
    slices = table.iter_slices(50_000)
    return fingerprint([checksum(rows.write_csv().encode()) for rows in slices])
