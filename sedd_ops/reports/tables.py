"""Scores as a flat table."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sedd_ops.datasets.columns import Column, schema_of
from sedd_ops.scoring.results import Row

SCORE_COLUMNS = {
    "dataset": Column(pl.String, "The dataset's name."),
    "role": Column(pl.String, "reference, training or candidate."),
    "status": Column(pl.String, "scored, failed, unscored or expired."),
    "frames": Column(pl.Int64, "How many were scored."),
    "drives": Column(pl.Int64, "How many recordings or routes they come from."),
    "sedd1": Column(pl.Float64, "The distance between the mean embeddings."),
    "sedd1_low": Column(pl.Float64, "The lower end of its 95% interval."),
    "sedd1_high": Column(pl.Float64, "The upper end of its 95% interval."),
    "sedd2": Column(pl.Float64, "The unbiased squared MMD."),
    "sedd2_low": Column(pl.Float64, "The lower end of its 95% interval."),
    "sedd2_high": Column(pl.Float64, "The upper end of its 95% interval."),
    "verdict": Column(pl.String, "pass, fail or inconclusive, where the gate judged it."),
    "notes": Column(pl.String, "What a reader should know of the score."),
    "series": Column(pl.String, "The builds that it belongs with, in a workspace."),
}
SCHEMA = schema_of(SCORE_COLUMNS)


def score_table(rows: Sequence[Row]) -> pl.DataFrame:
    records = []
    for row in rows:
        record: dict[str, Any] = row.as_dict() | {
            "dataset": row.name,
            "verdict": row.verdict and row.verdict.outcome,
            "notes": " ".join(row.all_notes),
        }
        for score in ("sedd1", "sedd2"):
            interval = record[f"{score}_interval"] or (None, None)
            record[f"{score}_low"], record[f"{score}_high"] = interval
        records.append([record[column] for column in SCHEMA])
    return pl.DataFrame(records, SCHEMA, orient="row")
