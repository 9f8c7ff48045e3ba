"""JSON tables that come with datasets, streamed because some take a gigabyte."""

import codecs
import io
from collections.abc import Iterator, Sequence
from typing import IO, Any

import ijson
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.storage.archives import DAMAGE
from sedd_ops.datasets.storage.containers import open_files, read_files
from sedd_ops.datasets.storage.inventory import Inventory

_SMALL_BYTES = 2**20


def read_records(inventory: Inventory, files: pl.DataFrame, fields: Sequence[str]) -> pl.DataFrame:
    """The text of `fields` (`a.b` looks inside `a`) of each record, and the `table` it is from."""
    paths = [field.split(".") for field in fields]
    rows = []
    for name, file in _open(inventory, files.sort("frame")):
        try:
            rows += [(name, *(_pick(record, path) for path in paths)) for record in _records(file)]
        except (ijson.JSONError, *DAMAGE):
            raise SeddError(
                f"{name} is not whole JSON in UTF-8: download it again, or remove it."
            ) from None
    return pl.DataFrame(rows, schema=dict.fromkeys(["table", *fields], pl.String), orient="row")


def _open(inventory: Inventory, files: pl.DataFrame) -> Iterator[tuple[str, IO[bytes]]]:
    small = pl.col("size") <= _SMALL_BYTES  # these come one to a frame, so they are read ahead
    for stored, content, _ in read_files(inventory.location, files.filter(small)):
        yield stored.frame, io.BytesIO(content or b"")
    for stored, file in open_files(inventory.location, files.filter(~small)):
        with file:
            yield stored.frame, file


def _records(file: IO[bytes]) -> Iterator[Any]:
    """The items of a list, or the one object that the file holds."""
    start = file.read(256)
    text = start.removeprefix(codecs.BOM_UTF8)
    file.seek(len(start) - len(text))
    return ijson.items(file, "item" if text.lstrip().startswith(b"[") else "", use_float=True)


def _pick(record: Any, path: list[str]) -> str | None:
    for key in path:
        record = record.get(key) if isinstance(record, dict) else None
    return None if record is None else str(record).strip()
