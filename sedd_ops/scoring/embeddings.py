"""The table of embeddings that a workspace and `compare` publish."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from sedd_ops.datasets.columns import FRAME_COLUMNS, Column, conform, schema_of
from sedd_ops.style import EMBEDDING_VALUES

EMBEDDINGS_FORMAT = 1
EMBEDDING_COLUMNS = {
    "dataset": Column(pl.String, "The dataset's name."),
    "role": Column(pl.String, "reference, training or candidate."),
    **{name: FRAME_COLUMNS[name] for name in ("frame", "drive", "condition", "split")},
    "trained_on": Column(pl.Boolean, "Whether the model saw it, so that no score uses it."),
    "checksum": FRAME_COLUMNS["checksum"],
    "model_version": Column(pl.String, "The version in MLflow."),
    "embedding": Column(
        pl.Array(pl.Float32, EMBEDDING_VALUES),  # type: ignore[arg-type]
        "The mean over the frame's crops.",
    ),
}
_ROWS_PER_GROUP = 100_000


def attribute_columns(frames: pl.DataFrame) -> list[str]:
    return [name for name in frames.columns if name.startswith("attr.")]


def embeddings_table(
    frames: pl.DataFrame,
    embeddings: np.ndarray,
    *,
    dataset: str,
    role: str,
    trained_on: pl.Series,
    model_version: str,
) -> pl.DataFrame:
    table = frames.with_columns(
        dataset=pl.lit(dataset),
        role=pl.lit(role),
        trained_on=trained_on,
        model_version=pl.lit(model_version),
        embedding=pl.Series(embeddings),
    )
    return conform(table.select(*EMBEDDING_COLUMNS, *attribute_columns(frames)), EMBEDDING_COLUMNS)


def write_embeddings(path: Path, tables: Iterable[pl.DataFrame], attributes: Iterable[str]) -> None:
    """Write the tables as one file, with few of them in memory at a time."""
    text = [pl.lit(None, pl.String).alias(name) for name in attributes]
    held = [schema_of(EMBEDDING_COLUMNS).to_frame().with_columns(text)]
    schema = held[0].to_arrow().schema.with_metadata({"sedd_format": str(EMBEDDINGS_FORMAT)})
    options = {"use_dictionary": False, "compression": "lz4", "write_page_checksum": True}
    with pq.ParquetWriter(path, schema, **options) as writer:

        def flush() -> None:
            writer.write_table(pl.concat(held, how="diagonal").to_arrow().cast(schema))
            del held[1:]

        rows = 0
        for table in tables:
            held.append(table)
            rows += len(table)
            if rows >= _ROWS_PER_GROUP:
                flush()
                rows = 0
        flush()
