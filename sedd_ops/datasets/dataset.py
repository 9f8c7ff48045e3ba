"""A listed and measured dataset, with the reason for each frame that is left out."""

from dataclasses import dataclass, field, replace

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.account import Account, Findings, account_for, looks_like
from sedd_ops.datasets.columns import FACT_COLUMNS, FRAME_COLUMNS, conform
from sedd_ops.datasets.formats import LFS_FAULT, UNREAD_FORMATS
from sedd_ops.datasets.listing import Listing
from sedd_ops.datasets.night import is_night
from sedd_ops.datasets.source import Source, advice

# For a dataset with no frames left: by the first of these reasons that applies.
_WAYS_OUT = {
    "night": f"to score them, use {advice('night', 'keep')}",
    "day": f"to score them, use {advice('night', 'drop')}",
    "other_condition": "check the spelling in --condition (conditions in sedd.toml)",
    "not_included": "check the globs in --include (include in sedd.toml)",
    "excluded_by_glob": "check the globs in --exclude (exclude in sedd.toml)",
    "other_camera": "",  # filled in with the names of the cameras
    "outside_the_layout": f"name the right layout, or use {advice('layout', 'plain')}",
    "not_a_photo": f"point at the colour frames, or take every image: {advice('layout', 'all')}",
    "nested_archive": "unpack the outer archive",
}


@dataclass(frozen=True)
class Dataset:
    name: str
    source: Source
    layout: str
    skipped: dict[str, int]  # files left out before reading, by reason
    table: pl.DataFrame  # `FRAME_COLUMNS` and `attr.*`
    findings: Findings = field(default_factory=Findings)

    @property
    def frames(self) -> pl.DataFrame:
        """The rows that are kept."""
        return self.table.filter(pl.col("excluded").is_null())

    @property
    def account(self) -> Account:
        table = conform(self.table, FRAME_COLUMNS)
        return account_for(self.layout, table, self.skipped, self.findings)

    def with_frames(self, frames: pl.DataFrame) -> "Dataset":
        """The same dataset, cut down to some of its rows."""
        return replace(self, table=frames)

    def require_usable(self) -> None:
        problem = self.problem()
        if problem:
            raise SeddError(f"{self.name}: {problem}")

    def problem(self) -> str | None:
        """Why the dataset cannot be scored, with a way out. None if it can."""
        account = self.account
        bad, listed = account.excluded["unreadable"], self.table.height
        if bad > self.source.max_unreadable * listed or 0 < bad == listed:
            frame, fault = next(iter(account.unreadable.items()))
            way_out = ""
            if bad < listed and fault != LFS_FAULT:
                share = -(-100 * bad // listed) / 100
                way_out = f": replace them, or allow as many with {advice('max_unreadable', share)}"
            return (
                f"{bad:,} of {listed:,} frames are unreadable, such as {frame} ({fault}){way_out}."
            )
        if account.kept:
            return None
        if not account.left_out:
            return (
                f"no frames left: {redact(self.source.location)} holds no images, videos or bags, "
                "so check the location."
            )
        counts = ", ".join(f"{entry.count:,} {entry.words}" for entry in account.left_out)
        return f"no frames left ({counts}): {self._way_out(account)}."

    def _way_out(self, account: Account) -> str:
        reason = next((reason for reason in _WAYS_OUT if account.excluded.get(reason)), None)
        unread = self.findings.unread_formats
        if unread and reason in (None, "not_a_photo", "outside_the_layout"):
            suffix = max(unread, key=unread.__getitem__)
            return f".{suffix} files are not read, so {UNREAD_FORMATS[suffix]}"
        others = [stream for stream in account.streams if stream.taken_for == "other camera"]
        if reason == "other_camera" and others:
            names = list(dict.fromkeys(stream.camera or stream.name for stream in others))
            return f"choose among {', '.join(names[:12])}, as with {advice('cameras', names[0])}"
        return _WAYS_OUT.get(reason or "") or "check the location"


def filter_frames(name: str, source: Source, listing: Listing, facts: pl.DataFrame) -> Dataset:
    """Decides which frames count. `facts` has a row for each listed frame, in any order."""
    facts = conform(facts, FACT_COLUMNS)
    table = listing.frames.join(facts, on="frame", how="left", maintain_order="left")
    table = conform(table, FRAME_COLUMNS)
    reasons = [pl.when(pl.col("error").is_not_null()).then(pl.lit("unreadable"))]
    # What is not photos is neither night nor day. It is all kept, for the gate to fail.
    if looks_like(table, listing.findings) is None:
        # A covered lens or a tunnel's mouth. Blank frames in a colour are a renderer's, and stay.
        reasons.append(pl.when(pl.col("blank") & pl.col("grey")).then(pl.lit("blank")))
        if source.night == "drop":
            reasons.append(pl.when(is_night()).then(pl.lit("night")))
        elif source.night == "only":
            reasons.append(pl.when(~is_night()).then(pl.lit("day")))
    table = table.with_columns(excluded=pl.coalesce(reasons))
    repeated = pl.col("excluded").is_null() & ~pl.struct("checksum", "excluded").is_first_distinct()
    table = table.with_columns(
        excluded=pl.when(repeated).then(pl.lit("duplicate")).otherwise("excluded")
    )
    return Dataset(name, source, listing.layout, listing.skipped, table, listing.findings)
