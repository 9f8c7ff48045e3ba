"""The account of a dataset: what is kept, what is left out and why."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

OVER_THE_CAP = "over_max_frames"
MOST_NAMED = 100


@dataclass(frozen=True)
class Account:
    layout: str
    kept: int
    excluded: dict[str, int]  # files by reason, read or not
    drives: int
    sizes: dict[str, int]  # this and the next three count kept frames, commonest first
    codecs: dict[str, int]
    cameras: dict[str, int]
    conditions: dict[str, int]
    unreadable: dict[str, str]  # the first `MOST_NAMED` bad files, each with its fault
    sampled: bool

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def account_for(layout: str, table: pl.DataFrame, skipped: dict[str, int]) -> Account:
    kept = table.filter(pl.col("excluded").is_null())
    bad = table.filter(pl.col("excluded") == "unreadable").head(MOST_NAMED)
    return Account(
        layout=layout,
        kept=kept.height,
        excluded={"night": 0, "unreadable": 0, "duplicate": 0} | tally(table["excluded"]) | skipped,
        drives=kept["drive"].n_unique(),
        sizes=tally(kept.select(pl.format("{}x{}", "width", "height")).to_series()),
        codecs=tally(kept["codec"]),
        cameras=tally(kept["camera"]),
        conditions=tally(kept["condition"]),
        unreadable=dict(bad.select("frame", "error").iter_rows()),
        sampled=OVER_THE_CAP in skipped,
    )


def tally(values: pl.Series) -> dict[str, int]:
    """How often each value occurs, commonest first."""
    counts = values.drop_nulls().rename("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).iter_rows())
