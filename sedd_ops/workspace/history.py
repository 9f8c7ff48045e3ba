"""Every score that the benchmark has shown."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from sedd_ops.base.progress import say
from sedd_ops.base.tables import read_table, write_table
from sedd_ops.reports.inputs import Provenance, Row
from sedd_ops.workspace.session import Session

HISTORY = pl.Schema(
    {
        "scored_at": pl.Datetime("us", "UTC"),
        "landed_at": pl.Datetime("us", "UTC"),
        "dataset": pl.String(),
        "role": pl.String(),
        "model_version": pl.String(),
        "reference_version": pl.String(),
        "frames": pl.Int64(),
        "sedd1": pl.Float64(),
        "sedd1_low": pl.Float64(),
        "sedd1_high": pl.Float64(),
        "sedd2": pl.Float64(),
        "score_key": pl.String(),
    }
)


def extend_history(session: Session, rows: Sequence[Row], provenance: Provenance) -> pl.DataFrame:
    """Add each score that differs in its inputs from that dataset's last one."""
    path = session.home.state / "history.parquet"
    history = read_table(path)
    if history is None:
        history = HISTORY.to_frame()
        if path.exists():  # the one table that cannot be computed again
            aside = path.rename(path.with_suffix(f".damaged-{int(time.time())}"))
            say(f"The history of scores is damaged and starts afresh; the old file is {aside}")
    latest = dict(history.select("dataset", "score_key").iter_rows())
    records = {row.name: session.folder(row.name).record for row in rows}
    added = [
        {
            "scored_at": datetime.now(UTC),
            "landed_at": records[row.name].landed_at,
            "dataset": row.name,
            "role": row.role,
            "model_version": provenance.model_version,
            "reference_version": provenance.reference_version,
            "frames": row.gap.frames,
            "sedd1": row.gap.sedd1,
            "sedd1_low": row.gap.sedd1_interval[0],
            "sedd1_high": row.gap.sedd1_interval[1],
            "sedd2": row.gap.sedd2,
            "score_key": records[row.name].score_key,
        }
        for row in sorted(rows, key=lambda row: records[row.name].landed_at)
        if row.gap and records[row.name].score_key != latest.get(row.name)
    ]
    if added:
        history = pl.concat([history, pl.DataFrame(added, schema=HISTORY)])
        write_table(path, history)
    return history
