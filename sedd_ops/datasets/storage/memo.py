"""Tables that took a pass over large files to make, kept in the user's cache.

They only save time, so a cache that cannot be read or written is no error.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from sedd_ops.base.files import user_cache
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.tables import read_table, write_table
from sedd_ops.datasets.storage.filesystem import Location

MEMO_VERSION = 1  # raise it when a remembered table would come out differently
_MOST_BYTES = 2**29


def remembered(
    location: Location, versions: Sequence[str], key: object, make: Callable[[], pl.DataFrame]
) -> pl.DataFrame:
    """The result of `make`, which depends on `key` and on files that have these `versions`."""
    if not all(versions):  # the server tells neither a date nor an ETag
        return make()
    name = fingerprint(MEMO_VERSION, location.identity, versions, key)
    path = user_cache() / "listings" / f"{name}.parquet"
    table = recall_table(path)
    if table is not None:
        return table
    table = make()
    if location.holds(path):
        return table
    with suppress(OSError):
        write_table(path, table)
        if name.endswith("00"):  # one write in 256 pays for the look at every file
            delete_least_used(path.parent.glob("*.parquet"), _MOST_BYTES)
    return table


def recall_table(path: Path) -> pl.DataFrame | None:
    """A cached table, now marked as used, or None if it is absent or cannot be read."""
    mark_as_used(path)
    with suppress(OSError):
        return read_table(path)
    return None


def mark_as_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def delete_least_used(paths: Iterable[Path], most_bytes: float) -> list[Path]:
    """Deletes the files that were used longest ago until the rest fit, and returns them."""
    files = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    deleted = []
    for _, size, path in sorted(files, reverse=True):
        most_bytes -= size
        if most_bytes < 0:
            with suppress(OSError):  # Windows deletes no file that another process has open
                path.unlink()
                deleted.append(path)
    return deleted
