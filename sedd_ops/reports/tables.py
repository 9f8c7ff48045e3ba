"""Scores as a flat table."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sedd_ops.reports.inputs import Row

SCHEMA = pl.Schema(
    {"dataset": pl.String(), "role": pl.String(), "status": pl.String()}
    | {"frames": pl.Int64(), "drives": pl.Int64()}
    | {f"sedd{n}{end}": pl.Float64() for n in (1, 2) for end in ("", "_low", "_high")}
    | {"verdict": pl.String(), "notes": pl.String()}
)


def score_table(rows: Sequence[Row]) -> pl.DataFrame:
    records = []
    for row in rows:
        record: dict[str, Any] = row.as_dict() | {
            "dataset": row.name,
            "verdict": row.verdict and row.verdict["outcome"],
            "notes": " ".join(row.all_notes),
        }
        for score in ("sedd1", "sedd2"):
            interval = record[f"{score}_interval"] or (None, None)
            record[f"{score}_low"], record[f"{score}_high"] = interval
        records.append([record[column] for column in SCHEMA])
    return pl.DataFrame(records, SCHEMA, orient="row")
