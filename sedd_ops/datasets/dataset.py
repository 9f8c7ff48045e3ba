"""A listed and surveyed dataset, with the reason for each frame that is left out."""

from dataclasses import dataclass, replace

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.account import Account, account_for
from sedd_ops.datasets.columns import FACT_COLUMNS, FRAME_COLUMNS, conform
from sedd_ops.datasets.listing import Listing
from sedd_ops.datasets.night import is_night
from sedd_ops.datasets.source import Source

_WAYS_OUT = {
    "night": 'set night = "keep" for this dataset to score them',
    "day": 'remove night = "only" for this dataset to score them',
    "other_camera": "name the camera in `cameras` to score it",
    "other_condition": "check the spelling in `conditions`",
    "not_included": "check the globs in `include`",
    "excluded_by_glob": "check the globs in `exclude`",
    "not_a_photo": 'point at the colour frames, or set layout = "all" to take every image',
    "nested_archive": "unpack the outer archive",
    "unsupported_archive": "unpack it, or pack it as zip or tar",
}


@dataclass(frozen=True)
class Dataset:
    name: str
    source: Source
    layout: str
    skipped: dict[str, int]  # files left out before reading, by reason
    table: pl.DataFrame  # the listing, the facts and `excluded`, which is null for a kept frame

    @property
    def frames(self) -> pl.DataFrame:
        """The rows that are kept."""
        return self.table.filter(pl.col("excluded").is_null())

    @property
    def account(self) -> Account:
        return account_for(self.layout, self.table, self.skipped)

    def with_frames(self, frames: pl.DataFrame) -> "Dataset":
        """The same dataset, cut down to some of its rows."""
        return replace(self, table=frames)

    def require_usable(self) -> None:
        account = self.account
        bad = account.excluded["unreadable"]
        if bad > self.source.max_unreadable * self.table.height or (bad and bad == len(self.table)):
            frame, fault = next(iter(account.unreadable.items()))
            raise SeddError(
                f"{self.name}: {bad} of {self.table.height} files are unreadable, such as {frame} "
                f"({fault}): replace them, or raise max_unreadable from "
                f"{self.source.max_unreadable:g}."
            )
        if account.kept:
            return
        reasons = {reason: count for reason, count in account.excluded.items() if count}
        if not reasons:
            raise SeddError(
                f"{self.name}: no frames left: {redact(self.source.location)} holds no images "
                "or videos, so check the location."
            )
        counts = ", ".join(f"{n} {reason.replace('_', ' ')}" for reason, n in reasons.items())
        way_out = next((way for reason, way in _WAYS_OUT.items() if reason in reasons), None)
        raise SeddError(
            f"{self.name}: no frames left ({counts}): {way_out or 'check the location'}."
        )


def filter_frames(name: str, source: Source, listing: Listing, facts: pl.DataFrame) -> Dataset:
    """Decides which frames count. `facts` has a row for each listed frame, in any order."""
    facts = conform(facts, FACT_COLUMNS)
    table = listing.frames.join(facts, on="frame", how="left", maintain_order="left")
    table = conform(table, FRAME_COLUMNS)
    unwanted = {"drop": is_night(), "keep": pl.lit(False), "only": ~is_night()}[source.night]
    table = table.with_columns(
        excluded=pl.when(pl.col("error").is_not_null())
        .then(pl.lit("unreadable"))
        .when(unwanted)
        .then(pl.lit("day" if source.night == "only" else "night"))
    )
    repeated = pl.col("excluded").is_null() & ~pl.struct("checksum", "excluded").is_first_distinct()
    table = table.with_columns(
        excluded=pl.when(repeated).then(pl.lit("duplicate")).otherwise("excluded")
    )
    return Dataset(name, source, listing.layout, listing.skipped, table)
