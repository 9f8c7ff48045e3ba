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
    "rendering": Column(pl.Float64, "The part of SEDD1 that is signs of rendering."),
    "camera": Column(pl.Float64, "The part that is tone, colour, sharpness and noise."),
    "damage": Column(pl.Float64, "The part that is faults, such as blur or lost colour."),
}
SCHEMA = schema_of(SCORE_COLUMNS)


def score_table(rows: Sequence[Row]) -> pl.DataFrame:
    return pl.DataFrame([_record(row) for row in rows], SCHEMA)


def _record(row: Row) -> dict[str, Any]:
    record: dict[str, Any] = {
        "dataset": row.name,
        "role": row.role,
        "status": row.status,
        "verdict": row.verdict and row.verdict.outcome,
        "notes": " ".join(row.all_notes),
        "series": row.series,
    }
    if gap := row.gap:
        record |= {"frames": gap.frames, "drives": gap.drives, **gap.parts}
        record |= {"sedd1": gap.sedd1, "sedd2": gap.sedd2}
        record["sedd1_low"], record["sedd1_high"] = gap.sedd1_interval
        record["sedd2_low"], record["sedd2_high"] = gap.sedd2_interval
    return record
