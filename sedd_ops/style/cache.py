"""A keyed table kept as immutable Parquet shards.

There is no index file and no lock: a shard appears whole or not at all, processes only add
shards, and a damaged shard is dropped so that its rows are computed again.
"""

import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from sedd_ops.base.tables import read_table, write_table

Schema = Mapping[str, type[pl.DataType]]


class ShardedTable:
    """Rows by their `key` column. Binary columns stay on disk until they are asked for."""

    def __init__(self, folder: Path, schema: Schema) -> None:
        self.folder = folder
        self._schema = dict(schema)
        self._light = {name: kind for name, kind in schema.items() if kind != pl.Binary}
        self._shards: dict[str, pl.DataFrame] = {}
        self._index: pl.DataFrame | None = None

    def index(self) -> pl.DataFrame:
        """The light columns of every row, with the `shard` and `row` where it lies."""
        present = {path.name for path in self.folder.glob("*.parquet")}
        if self._index is None or present != self._shards.keys():
            self._shards = {name: rows for name, rows in self._shards.items() if name in present}
            for name in present - self._shards.keys():
                if (rows := self._read(name, list(self._light))) is not None:
                    self._shards[name] = _located(rows, name)
            parts = [_located(pl.DataFrame(schema=self._light), "")]
            parts += [self._shards[name] for name in sorted(self._shards)]
            self._index = pl.concat(parts, rechunk=True).unique("key", keep="first")
        return self._index

    def add(self, rows: list[dict[str, object]]) -> None:
        if rows:
            self._write(pl.DataFrame(rows, schema=self._schema))

    def fetch(self, keys: pl.Series, column: str) -> Iterator[tuple[list[int], list[bytes]]]:
        """Shard by shard: positions in `keys`, and their values. Absent keys are passed over."""
        wanted = keys.to_frame("key").with_row_index("position")
        found = wanted.join(self.index().select("key", "shard", "row"), on="key")
        for (name,), part in found.sort("position").group_by("shard", maintain_order=True):
            if (rows := self._read(name, [column])) is not None:
                yield part["position"].to_list(), rows[column].gather(part["row"]).to_list()

    def retain(self, keys: pl.Series) -> None:
        """Drop every other row."""
        wanted = self.index().join(keys.unique().to_frame("key"), on="key")
        rows_by_shard = dict(wanted.group_by("shard").agg("row").iter_rows())
        for name, light in self._shards.items():
            rows = rows_by_shard.get(name, [])
            if len(rows) < len(light):
                if rows and (shard := self._read(name, list(self._schema))) is not None:
                    self._write(shard[rows])
                (self.folder / name).unlink(missing_ok=True)

    def _write(self, rows: pl.DataFrame) -> None:
        write_table(self.folder / f"{uuid.uuid4().hex}.parquet", rows, compress=False)

    def _read(self, name: str, columns: list[str]) -> pl.DataFrame | None:
        rows = read_table(self.folder / name, columns)
        if rows is None:
            (self.folder / name).unlink(missing_ok=True)
        return rows


def _located(rows: pl.DataFrame, shard: str) -> pl.DataFrame:
    return rows.with_row_index("row").with_columns(shard=pl.lit(shard, pl.String))
