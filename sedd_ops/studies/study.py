"""What a study hands back."""

import io
from dataclasses import dataclass
from typing import Any

import polars as pl

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    table: pl.DataFrame
    sentences: list[str]
    metrics: dict[str, float]
    figure: bytes  # PNG

    @property
    def files(self) -> dict[str, bytes]:
        return {
            f"{self.name}.csv": _spreadsheet(self.table),
            f"{self.name}.parquet": parquet_bytes(self.table),
            f"{self.name}.png": self.figure,
        }

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "study": self.name,
            "table": self.table.to_dicts(),
            "sentences": self.sentences,
            "metrics": self.metrics,
        }


def metrics_of(table: pl.DataFrame, *keys: str) -> dict[str, float]:
    """Each measured value, named by its row's keys and its column."""
    return {
        ".".join([*(str(row[key]) for key in keys), column]): value
        for row in table.to_dicts()
        for column, value in row.items()
        if isinstance(value, float) and column not in keys
    }


def parquet_bytes(table: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    table.write_parquet(content, metadata={"format_version": str(FORMAT_VERSION)})
    return content.getvalue()


def _spreadsheet(table: pl.DataFrame) -> bytes:
    # A spreadsheet would run a dataset named `=1+1`, and garble any name without the BOM.
    as_text = pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}")
    return table.with_columns(as_text).write_csv().encode("utf-8-sig")
