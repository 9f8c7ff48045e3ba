"""The account of a dataset: what is kept, what is left out and why, and what was assumed."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict

OVER_THE_CAP = "over_max_frames"
UNKNOWN = "unknown"
MOST_NAMED = 100

# Each reason to leave something out, in words that follow a count.
REASONS = {
    "night": "taken at night",
    "day": "taken by day",
    "blank": "all black or all white",
    "unreadable": "unreadable or lost",
    "duplicate": "the same as another frame",
    OVER_THE_CAP: "outside the sample that was asked for",
    "other_camera": "from other cameras",
    "other_condition": "in other conditions",
    "not_included": "not matched by `include`",
    "excluded_by_glob": "matched by `exclude`",
    "not_a_photo": "showing masks, depth, overlays or the like",
    "outside_the_layout": "outside the dataset's own folders",
    "also_unpacked": "in an archive that also lies unpacked",
    "nested_archive": "packed twice, as an archive in an archive",
    "unsupported_archive": "packed in a format that is not read",
    "not_an_image": "of a file type that is not read",
}
_CURVES = {
    "linear": "hold floating-point values, which were taken as linear light with white at 1",
    "pq": "are HDR video on the PQ curve, whose highlights above reference white were clipped",
    "hlg": "are HDR video on the HLG curve, whose highlights above reference white were clipped",
}


@dataclass(frozen=True)
class StreamAccount:
    """Files that belong together, and what they were taken for."""

    name: str
    files: int
    taken_for: str  # "photos", "other camera", or a kind of pass such as "depth"
    camera: str | None
    flag: str | None  # what takes it after all, if it is left out


@dataclass(frozen=True)
class LeftOut:
    reason: str
    words: str
    count: int
    example: str | None
    is_frame: bool  # whether they were read as frames, or left out unread


class Findings(BaseModel):
    """What listing found out besides the frames. It is stored with them."""

    model_config = ConfigDict(frozen=True)

    notes: tuple[str, ...] = ()
    streams: tuple[StreamAccount, ...] = ()
    examples: dict[str, str] = {}  # a path for each reason to leave files out unread
    unread_formats: dict[str, int] = {}  # files by their extension
    looks_like: str | None = None  # what most frames look like, if not like photos


@dataclass(frozen=True)
class Account:
    layout: str
    kept: int
    excluded: dict[str, int]  # by reason: frames where they were listed as such, or else files
    drives: int
    sizes: dict[str, int]  # this and the next three count kept frames, commonest first
    codecs: dict[str, int]
    cameras: dict[str, int]
    conditions: dict[str, int]
    unreadable: dict[str, str]  # the first `MOST_NAMED` bad files, each with its fault
    sampled: bool
    total: int  # those kept and those left out
    left_out: tuple[LeftOut, ...]  # `excluded` in words, commonest first
    streams: tuple[StreamAccount, ...]
    looks_like: str | None  # such as blank, mask or depth; None for photos
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        fields = asdict(self).items()
        return {key: list(value) if isinstance(value, tuple) else value for key, value in fields}


def account_for(
    layout: str, table: pl.DataFrame, skipped: dict[str, int], findings: Findings
) -> Account:
    kept = table.filter(pl.col("excluded").is_null())
    dropped = tally(table["excluded"])
    examples = table.drop_nulls("excluded").unique("excluded", keep="first")
    examples_by_reason = findings.examples | dict(examples.select("excluded", "frame").iter_rows())
    left_out = tuple(
        LeftOut(reason, REASONS[reason], count, examples_by_reason.get(reason), reason in dropped)
        for reason, count in sorted((dropped | skipped).items(), key=lambda item: -item[1])
    )
    conditions = kept["condition"]
    return Account(
        layout=layout,
        kept=kept.height,
        excluded={"night": 0, "unreadable": 0, "duplicate": 0} | dropped | skipped,
        drives=kept["drive"].n_unique(),
        sizes=tally(kept.select(pl.format("{}x{}", "width", "height")).to_series()),
        codecs=tally(kept["codec"]),
        cameras=tally(kept["camera"]),
        conditions=tally(conditions.fill_null(UNKNOWN) if conditions.count() else conditions),
        unreadable=_unreadable(table),
        sampled=OVER_THE_CAP in skipped,
        total=table.height + sum(skipped.values()),
        left_out=left_out,
        streams=findings.streams,
        looks_like=looks_like(table, findings),
        notes=(*findings.notes, *_notes_on(kept)),
    )


def looks_like(table: pl.DataFrame, findings: Findings) -> str | None:
    """What most of the frames look like, or None if like photos."""
    return "blank" if 2 * table["blank"].sum() > table["blank"].count() else findings.looks_like


def tally(values: pl.Series) -> dict[str, int]:
    """How often each value occurs, commonest first."""
    counts = values.drop_nulls().rename("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).iter_rows())


def _unreadable(table: pl.DataFrame) -> dict[str, str]:
    """Of the frames that one fault cost a video or an archive, only the first is named."""
    bad = table.filter(pl.col("excluded") == "unreadable")
    file = pl.col("frame").str.replace(r"/\d+$", "")
    first = bad.filter(pl.struct(file, "error").is_first_distinct())
    return dict(first.head(MOST_NAMED).select("frame", "error").iter_rows())


def _notes_on(kept: pl.DataFrame) -> list[str]:
    counts = {
        "are blank: black, white or of one colour": kept["blank"].sum(),
        "are grey, which by itself sets them apart from frames in colour": (
            kept["grey"] & ~kept["blank"]
        ).sum(),
        "had black or plain bars at their edges, which were cropped": kept["bars"].sum(),
    }
    for curve, count in tally(kept["curve"]).items():
        counts[f"{_CURVES[curve]}, and were put on the sRGB curve"] = count
    return [f"{n:,} of {kept.height:,} frames {words}." for words, n in counts.items() if n]
