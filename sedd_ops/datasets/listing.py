"""Which files of a location are frames, in which drive, order and split."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum
from sedd_ops.datasets.account import OVER_THE_CAP, Findings, tally
from sedd_ops.datasets.attributes import add_attributes
from sedd_ops.datasets.choosing import choose_streams
from sedd_ops.datasets.columns import LISTING_COLUMNS, conform
from sedd_ops.datasets.formats import (
    ARCHIVE,
    BAG,
    IMAGE,
    THROUGH_A_FILE,
    UNREAD_ARCHIVE,
    UNREAD_FORMATS,
    VIDEO,
)
from sedd_ops.datasets.layouts.layout import VIDEO_LEAF
from sedd_ops.datasets.layouts.recognition import main_layout, recognise
from sedd_ops.datasets.recordings import IS_TEXT, NUMBER, as_frames, with_times
from sedd_ops.datasets.selection import name_drives, sample, unwanted
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.splits import assign_splits, has_both_sides
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.datasets.storage.inventory import Inventory, take_inventory

COMPLETION_MARKER = "_SUCCESS"


@dataclass(frozen=True)
class Listing:
    layout: str
    frames: pl.DataFrame  # `LISTING_COLUMNS` and `attr.*`
    skipped: dict[str, int]  # files left out before reading, by reason
    findings: Findings = field(default_factory=Findings)


class _Skipped:
    """Counts what is left out, and keeps an example for each reason."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def leave_out(self, files: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
        reasons = files.select("frame", reason=reason)
        found = reasons.drop_nulls().group_by("reason").agg(pl.len(), pl.col("frame").min())
        for name, count, example in found.sort("reason").iter_rows():
            self.counts[name] += count
            self.examples.setdefault(name, example)
        return files.filter(reasons["reason"].is_null()) if found.height else files


def list_frames(source: Source) -> Listing:
    """Reads names, tables and the indexes of recordings, but only a few frames of each stream."""
    location = source.locate()
    inventory = take_inventory(location)
    skipped = _Skipped()
    layout_name = source.layout and source.layout.lower()

    files = _pictures_and_recordings(inventory, skipped)
    choice = choose_streams(location, recognise(files, inventory, layout_name), source)
    layout, is_astray = main_layout(choice.files, layout_name)
    astray = pl.when(is_astray).then(pl.lit("outside_the_layout"))
    files = skipped.leave_out(choice.files, pl.coalesce("reason", astray))
    files, table_notes = add_attributes(files, inventory, source.attributes)
    if source.drive_pattern:
        files = name_drives(files, source.drive_pattern)

    # Splits come before the source's choices, so that changing those moves no frame.
    files = files.with_columns(reason=unwanted(files, source))
    files = skipped.leave_out(files, pl.when("video").then("reason"))
    frames = _in_order(_with_recorded_frames(files, location, source.video_fps, skipped))
    frames = skipped.leave_out(frames.with_columns(assign_splits(frames)), pl.col("reason"))
    if source.max_frames and frames.height > source.max_frames:
        is_drawn = pl.col("frame").is_in(sample(frames, source.max_frames)["frame"].implode())
        frames = skipped.leave_out(frames, pl.when(~is_drawn).then(pl.lit(OVER_THE_CAP)))
    if skipped.counts and not has_both_sides(frames["split"]):  # the choices left one side only
        frames = frames.with_columns(assign_splits(frames))

    frames = conform(frames.with_columns(_stamps(frames, location)), LISTING_COLUMNS)
    findings = Findings(
        notes=(*choice.notes, *table_notes),
        streams=choice.streams,
        examples=skipped.examples,
        unread_formats=_unread_formats(inventory.files),
        looks_like=choice.looks_like,
    )
    frames = frames.select(*LISTING_COLUMNS, pl.selectors.starts_with("attr."))
    return Listing(layout, frames, dict(skipped.counts), findings)


def _pictures_and_recordings(inventory: Inventory, skipped: _Skipped) -> pl.DataFrame:
    """A row for each image, video, topic of a bag, and archive that cannot be opened."""
    files = inventory.files.filter(~_ends_like(f"(?:^|/){COMPLETION_MARKER}$"))
    files = skipped.leave_out(files, _not_a_picture())
    files = skipped.leave_out(files, _also_unpacked(files))
    files = pl.concat([files, inventory.broken.with_columns(path="frame")])

    # Layouts see names without extensions, and anything that holds frames as a folder.
    holds_frames = ~_ends_like(IMAGE)
    stem = pl.col("path").str.replace(r"(?i)(?:\.tar)?\.[^.]*$", "")
    # ROS 2 splits a recording into files that are named after their folder.
    folder = ("/" + pl.lit(inventory.above) + stem).str.extract(r"([^/]*)/[^/]*$")
    name = stem.str.extract(r"([^/]*)$")
    is_named_so = (name == folder) | (name.str.replace(r"_\d+$", "") == folder)
    is_part = _ends_like(r"\.(?:mcap|db3)$") & is_named_so
    stem = pl.when(is_part).then(stem.str.replace(r"/?[^/]*$", "").replace("", ".")).otherwise(stem)
    files = files.with_columns(
        path=pl.when(holds_frames).then(stem + f"/{VIDEO_LEAF}").otherwise(stem),
        video=holds_frames,
        topic=pl.lit(None, pl.String),
        times=pl.lit(None, pl.List(pl.Float64)),
    )
    is_bag = _ends_like(BAG)
    if files.select(is_bag.any()).item():  # its cameras are known only from inside
        topics = with_times(inventory.location, files.filter(is_bag))
        has_none = pl.col("topic").is_null() & pl.col("fault").is_null()
        topics = skipped.leave_out(topics, pl.when(has_none).then(pl.lit("not_an_image")))
        files = pl.concat([files.filter(~is_bag), topics])
    return _only_chosen(files, inventory.location)


def _ends_like(pattern: str) -> pl.Expr:
    return pl.col("frame").str.contains(f"(?i){pattern}")


def _not_a_picture() -> pl.Expr:
    return (
        pl.when(_ends_like(f"{IMAGE}|{VIDEO}|{BAG}"))
        .then(None)
        .when(_ends_like(ARCHIVE))
        .then(pl.lit("nested_archive"))
        .when(_ends_like(UNREAD_ARCHIVE))
        .then(pl.lit("unsupported_archive"))
        .otherwise(pl.lit("not_an_image"))
    )


def _unread_formats(files: pl.DataFrame) -> dict[str, int]:
    suffixes = files["frame"].str.extract(r"\.([^./]*)$").str.to_lowercase()
    return tally(suffixes.filter(suffixes.is_in(list(UNREAD_FORMATS))))


def _also_unpacked(files: pl.DataFrame) -> pl.Expr:
    """Marks members whose archive was unpacked beside it, or into a folder of its name."""
    is_loose = pl.col("frame") == pl.col("file")
    if files.select(is_loose.n_unique()).item() < 2:
        return pl.lit(None, pl.String)
    loose = files.filter(is_loose).select(pl.concat_str("path", "size", separator="/")).to_series()
    member = pl.col("frame").str.strip_prefix(pl.col("file") + "/")
    beside = pl.col("file").str.replace(r"[^/]*$", "") + member
    copies = [pl.concat_str(path, "size", separator="/") for path in (beside, pl.col("path"))]
    unpacked = pl.any_horizontal(copy.is_in(loose.implode()) for copy in copies)
    return pl.when(~is_loose & unpacked).then(pl.lit("also_unpacked"))


def _only_chosen(files: pl.DataFrame, location: Location) -> pl.DataFrame:
    """Where a list names frames inside a file, keeps just those, and notes their `numbers`."""
    lines = pl.Series("line", sorted(set().union(*location.chosen_frames.values())), pl.String)
    if lines.is_empty():
        return files.with_columns(numbers=pl.lit(None, pl.List(pl.Int64)))
    line = pl.col("line")
    number = line.str.extract(r"/(\d+)$").cast(pl.Int64, strict=False)
    chosen = lines.to_frame().group_by(line.str.replace(NUMBER, "")).agg(numbers=number.sort())
    # An archive of one folder reads as that folder, so a line may leave the folder out.
    frame = pl.col("frame")
    unwrapped = frame.str.replace(f"{THROUGH_A_FILE}[^/]*/", "${1}/")
    unmatched = chosen.filter(~line.is_in(files["frame"].implode()))["line"]
    files = files.with_columns(
        line=pl.when(unwrapped.is_in(unmatched.implode())).then(unwrapped).otherwise(frame)
    )
    holder = (frame + "/").str.extract(THROUGH_A_FILE)
    is_narrowed = holder.is_in(list(location.chosen_frames)).fill_null(False)
    is_narrowed &= ~(pl.col("video") & pl.col("fault").is_not_null())
    files = files.filter(~is_narrowed | line.is_in(chosen["line"].implode()))
    absent = chosen.join(files, on="line", how="anti")["line"]
    if len(absent) and not files["fault"].count():
        raise SeddError(
            f"{location.name(str(absent.min()))} is listed but does not exist: "
            "correct or remove its line."
        )
    return files.join(chosen, on="line", how="left").drop("line")


def _with_recorded_frames(
    files: pl.DataFrame, location: Location, fps: float, skipped: _Skipped
) -> pl.DataFrame:
    """Turns the row of each video, topic and lost archive into a row for each of its frames."""
    if not files["video"].any():
        return files
    is_unopened = pl.col("video") & pl.col("times").is_null() & pl.col("fault").is_null()
    files = pl.concat([files.filter(~is_unopened), with_times(location, files.filter(is_unopened))])
    files = skipped.leave_out(files, pl.when(fault=IS_TEXT).then(pl.lit("not_an_image")))
    return as_frames(files, fps)


def _in_order(frames: pl.DataFrame) -> pl.DataFrame:
    """Sorts naturally, so 2 precedes 10. A frame with no index gets its place in its drive."""
    drives = frames["drive"].unique().to_frame().sort(_natural(pl.col("drive")), "drive")["drive"]
    drive = pl.col("drive").cast(pl.Enum(drives))
    # The keys are sorted alone, so that the whole table moves once.
    keys = frames.select(drive, "index", "condition", "camera", "frame", "path").with_row_index(
        "row"
    )
    if frames["index"].has_nulls():
        keys = keys.sort("drive", _natural(pl.col("path")), "frame")
        place = pl.int_range(pl.len()).over("drive", "camera")
        keys = keys.with_columns(pl.col("index").fill_null(place))
    keys = keys.sort("drive", "index", "condition", "camera", "frame")
    return frames.drop("path", "times", "numbers")[keys["row"]].with_columns(keys["index"])


def _natural(text: pl.Expr) -> pl.Expr:
    padded = text.str.replace_all(r"[0-9]+", "0" * 19 + "${0}")
    return padded.str.replace_all(r"0*([0-9]{20})", "${1}")


def _stamps(frames: pl.DataFrame, location: Location) -> pl.Series:
    """All that decides a frame's pixels, short of reading it."""
    # Videos were converted to RGB in another way before version 2 of the facts.
    conversion = pl.when("video").then(pl.lit("2"))
    place = ("frame", "size", "offset", "version", "bits", "fault", conversion)
    parts = frames.select(pl.concat_str(place, separator="\0", ignore_nulls=True)).to_series()
    address = location.identity
    stamps = (checksum(f"{address}/{part}".encode()) for part in parts)
    return pl.Series("stamp", stamps, dtype=pl.String)
