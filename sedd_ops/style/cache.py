"""A keyed table kept as immutable Parquet shards.

A shard appears whole or not at all, and one that is provably damaged is dropped, so that its rows
are computed again. An index says which shard holds each key, so that a lookup reads no other. The
shards are the truth: the index is made again from them whenever it is lost or damaged.
"""

import errno
import json
import math
import os
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import polars as pl
import xxhash

from sedd_ops.base.errors import SeddError
from sedd_ops.base.tables import read_table, write_table
from sedd_ops.datasets.storage.memo import delete_least_used, mark_as_used

DEFAULT_LIMIT_GB = 10
_INDEX = "index.sqlite"
_INDEX_VERSION = 1
_WAIT_SECONDS = 300  # for another process, which may be indexing a whole cache
_FIND = """
    SELECT wanted.key, name FROM json_each(?) AS wanted
    CROSS JOIN keys ON hash = wanted.value CROSS JOIN shards ON shards.id = shard
"""

Schema = Mapping[str, type[pl.DataType]]
Result = TypeVar("Result")


@dataclass(frozen=True)
class ShardedTable:
    """Rows by their `key` column. Threads and processes may share one."""

    folder: Path
    schema: Schema

    def intersection(self, keys: Sequence[str], /) -> set[str]:
        """The keys that it holds: none where it is out of reach, as it is on another machine."""
        held: set[str] = set()
        with suppress(SeddError, OSError):
            for name, positions in self._shards_of(keys).items():
                if (self.folder / name).exists():
                    held.update(keys[position] for position in positions)
        return held

    def add(self, rows: list[dict[str, object]]) -> None:
        if rows:
            self._write(pl.DataFrame(rows, schema=dict(self.schema)))

    def fetch(self, keys: pl.Series, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Shard by shard: `columns`, and each row's `position` in `keys`. Absent keys give none."""
        wanted = keys.to_frame("key").with_row_index("position")
        for name, positions in self._shards_of(keys).items():
            rows = self._read(name, ["key", *columns])
            if rows is not None:
                mark_as_used(self.folder / name)
                rows = rows.filter(pl.col("key").is_first_distinct())
                yield wanted[positions].join(rows, on="key", maintain_order="left").drop("key")

    def retain(self, keys: pl.Series) -> None:
        """Drops every other row, and every second copy of one."""
        self.rescan()
        keys = keys.unique()
        positions_by_shard = self._shards_of(keys)
        for path in list(self.folder.glob("*.parquet")):
            is_wanted = pl.col("key").is_in(keys[positions_by_shard.get(path.name, [])].implode())
            held = self._read(path.name, ["key"])
            if held is None or held.select(is_wanted.all()).item():
                continue
            if path.name in positions_by_shard:
                rows = self._read(path.name, list(self.schema))
                if rows is not None:
                    self._write(rows.filter(is_wanted))
            path.unlink(missing_ok=True)
        self.rescan()

    def rescan(self) -> None:
        """Brings the index up to date with shards that were added or deleted by other means."""
        if self.folder.is_dir():
            self._with_index(self._rescan)

    def _shards_of(self, keys: Iterable[str]) -> dict[str, list[int]]:
        """For each shard, the positions of the keys that it should hold."""
        if not self.folder.is_dir():
            return {}
        hashes = json.dumps([_hash(key) for key in keys])
        found = self._with_index(lambda index: index.execute(_FIND, [hashes]).fetchall())
        positions = defaultdict(list)
        for position, name in found:
            positions[name].append(position)
        return positions

    def _write(self, rows: pl.DataFrame) -> None:
        name = f"{uuid.uuid4().hex}.parquet"
        write_table(self.folder / name, rows, compress=False)
        self._with_index(lambda index: _enter(index, name, rows["key"]))

    def _read(self, name: str, columns: list[str]) -> pl.DataFrame | None:
        path = self.folder / name
        try:
            rows = read_table(path, columns)
        except OSError as error:
            raise self._trouble(error) from None
        if rows is None:
            path.unlink(missing_ok=True)
        return rows

    def _rescan(self, index: sqlite3.Connection) -> None:
        present = {name for name in os.listdir(self.folder) if name.endswith(".parquet")}  # noqa: PTH208
        indexed = {name for (name,) in index.execute("SELECT name FROM shards")}
        if indexed - present:
            index.executemany("DELETE FROM shards WHERE name = ?", zip(indexed - present))
            index.execute("DELETE FROM keys WHERE shard NOT IN (SELECT id FROM shards)")
        for name in sorted(present - indexed):
            rows = self._read(name, ["key"])
            if rows is not None:
                _enter(index, name, rows["key"])

    def _with_index(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """Does the work in one transaction, on a new index if the old one proves damaged."""
        try:
            try:
                return self._transact(work)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorname not in (
                    "SQLITE_CORRUPT",
                    "SQLITE_NOTADB",
                    "SQLITE_ERROR",
                ):
                    raise
                (self.folder / _INDEX).unlink(missing_ok=True)
                return self._transact(work)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname == "SQLITE_FULL":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.folder)) from None
            raise self._trouble(error) from None

    def _transact(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        with closing(sqlite3.connect(self.folder / _INDEX, timeout=_WAIT_SECONDS)) as index, index:
            index.execute("PRAGMA synchronous = OFF")
            if index.execute("PRAGMA user_version").fetchone() != (_INDEX_VERSION,):
                index.execute("BEGIN IMMEDIATE")
                for table in (
                    "shards (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE)",
                    "keys (hash INTEGER PRIMARY KEY, shard INTEGER)",
                ):
                    index.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                self._rescan(index)
                index.execute(f"PRAGMA user_version = {_INDEX_VERSION}")
            return work(index)

    def _trouble(self, error: Exception) -> SeddError:
        return SeddError(
            f"The cache in {self.folder} cannot be used just now ({error}): nothing was dropped, "
            "so check its permissions and the limit on open files, and try again."
        )


def limit_cache(cache_dir: Path) -> None:
    """Deletes the shards that were used longest ago, until `SEDD_CACHE_GB` holds the rest."""
    setting = os.environ.get("SEDD_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        gigabytes = float(setting)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise SeddError(
            f"SEDD_CACHE_GB is {setting!r}: set it to a number of gigabytes, such as 10."
        )
    deleted = delete_least_used(cache_dir.glob("v[0-9]*/*/*.parquet"), gigabytes * 1e9)
    for folder in {path.parent for path in deleted}:
        if (folder / _INDEX).exists():  # the pages keep files here too, which are not shards
            ShardedTable(folder, {}).rescan()


def _enter(index: sqlite3.Connection, name: str, keys: pl.Series) -> None:
    index.execute("INSERT OR IGNORE INTO shards (name) VALUES (?)", [name])
    (shard,) = index.execute("SELECT id FROM shards WHERE name = ?", [name]).fetchone()
    entries = sorted((_hash(key), shard) for key in keys)
    index.executemany("INSERT OR REPLACE INTO keys VALUES (?, ?)", entries)


def _hash(key: str) -> int:
    """It fits SQLite's integers. Keys that collide cost a row's work, as shards hold them whole."""
    return xxhash.xxh3_64_intdigest(key.encode()) >> 1
