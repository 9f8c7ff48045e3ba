"""Every score that the benchmark has shown. It is the one table that cannot be made again."""

import logging
import shutil
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from sedd_ops.base.tables import read_table, write_table
from sedd_ops.scoring.results import Provenance
from sedd_ops.workspace.records import DatasetRecord, spare_of
from sedd_ops.workspace.series import series_of

log = logging.getLogger(__name__)

_TIME = pl.Datetime("us", "UTC")
HISTORY = pl.Schema(
    {
        "scored_at": _TIME,
        "landed_at": _TIME,
        "dataset": pl.String(),
        "role": pl.String(),
        "model_version": pl.String(),
        "reference_version": pl.String(),
        "frames": pl.Int64(),
        "sedd1": pl.Float64(),
        "sedd1_low": pl.Float64(),
        "sedd1_high": pl.Float64(),
        "sedd2": pl.Float64(),
        "series": pl.String(),
        "frames_at": _TIME,  # when the frames that were scored came
        "verdict": pl.String(),
        "score_key": pl.String(),
        "frames_key": pl.String(),
    }
)
PRIVATE_COLUMNS = ("score_key", "frames_key")


def extend_history(
    path: Path, records: Sequence[DatasetRecord], provenance: Provenance
) -> pl.DataFrame:
    """Add each score whose inputs differ from those of that dataset's last one."""
    stored = _read_history(path)
    now = datetime.now(UTC)
    current = pl.DataFrame(
        [
            {
                "scored_at": now,
                "landed_at": record.landed_at,
                "dataset": record.name,
                "role": row.role,
                "model_version": provenance.model_version,
                "reference_version": provenance.reference_version,
                "frames": row.gap.frames,
                "sedd1": row.gap.sedd1,
                "sedd1_low": row.gap.sedd1_interval[0],
                "sedd1_high": row.gap.sedd1_interval[1],
                "sedd2": row.gap.sedd2,
                "series": row.series,
                "frames_at": record.frames_at or record.landed_at,
                "verdict": row.verdict.outcome if row.verdict else None,
                "score_key": record.score_key,
                "frames_key": record.frames_key,
            }
            for record in records
            if (row := record.row) and row.gap
        ],
        schema=HISTORY,
    )
    half_copies = [f"{record.name}/{key}" for record in records for key in record.half_copies]
    is_half_copy = pl.format("{}/{}", "dataset", "frames_key").is_in(half_copies).fill_null(False)
    history = stored.filter(~is_half_copy)
    latest = history.unique("dataset", keep="last")
    added = current.join(latest, on=["dataset", "score_key"], how="anti", maintain_order="left")
    history = (
        pl.concat([history, added])
        .update(current.select("dataset", "series"), on="dataset")
        .update(current.select("dataset", "score_key", "verdict"), on=["dataset", "score_key"])
    )
    if not (history.equals(stored) and path.exists()):
        write_table(spare_of(path), history)
        write_table(path, history)
    return history


def _read_history(path: Path) -> pl.DataFrame:
    history = read_table(path)
    if history is None and path.exists():
        aside = path.with_suffix(f".damaged-{int(time.time())}")
        shutil.move(path, aside)
        history = read_table(spare_of(path))
        outcome = "starts afresh" if history is None else "is restored from its spare copy"
        log.warning("The history of scores was damaged and %s. The old file is %s", outcome, aside)
    if history is None:
        return HISTORY.to_frame()
    return history if "series" in history.columns else _from_first_release(history)


def _from_first_release(history: pl.DataFrame) -> pl.DataFrame:
    """Release 0.1.0 kept no date of the frames. A new score under one yardstick meant new ones."""
    yardstick = pl.struct("model_version", "reference_version").rle_id()
    frames_at = (
        pl.when(pl.int_range(pl.len()) == 0)
        .then("landed_at")
        .when(yardstick.diff() == 0)
        .then("scored_at")
        .forward_fill()
    )
    added = history.with_columns(
        series=pl.Series([series_of(name) for name in history["dataset"]], dtype=pl.String),
        frames_at=frames_at.over("dataset"),
        verdict=None,
        frames_key=None,
    )
    return added.select(HISTORY.names()).cast(HISTORY)
