"""Which files of a location are frames, in which drive, order and split. No image is read."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

from sedd_ops.base.hashing import checksum
from sedd_ops.datasets.account import OVER_THE_CAP, tally
from sedd_ops.datasets.attributes import add_attributes
from sedd_ops.datasets.columns import LISTING_COLUMNS, conform
from sedd_ops.datasets.decoding import IMAGE
from sedd_ops.datasets.layouts.layout import VIDEO_LEAF
from sedd_ops.datasets.layouts.recognition import recognise
from sedd_ops.datasets.selection import name_drives, sample, unwanted
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.splits import assign_splits, has_both_sides
from sedd_ops.datasets.storage.archives import ARCHIVE
from sedd_ops.datasets.storage.inventory import Inventory, take_inventory
from sedd_ops.datasets.storage.locations import locate
from sedd_ops.datasets.storage.stored import STORED
from sedd_ops.datasets.videos import VIDEO, sample_videos

COMPLETION_MARKER = "_SUCCESS"
_FIRST_COLUMNS = ("frame", "drive", "index", "camera", "condition", "twin", "night_hint", "split")


@dataclass(frozen=True)
class Listing:
    layout: str
    frames: pl.DataFrame  # `_FIRST_COLUMNS`, `stamp`, what reading needs, and `attr.*`
    skipped: dict[str, int]  # files left out before reading, by reason


def list_frames(source: Source) -> Listing:
    inventory = take_inventory(locate(source.location))
    skipped: Counter[str] = Counter()

    def leave_out(files: pl.DataFrame, reason: pl.Expr) -> pl.DataFrame:
        reasons = files.with_columns(reason=reason)["reason"]
        skipped.update(tally(reasons))
        return files.filter(reasons.is_null()) if reasons.count() else files

    files = inventory.files.filter(~_ends_like(f"(?:^|/){COMPLETION_MARKER}$"))
    files = leave_out(files, _not_a_picture())
    files = leave_out(files, _also_unpacked(files))
    layout, files = recognise(_without_extensions(files), inventory, source.layout)
    files = leave_out(files, pl.col("reason")).drop("reason")
    files = add_attributes(files, inventory, source.attributes)
    if source.drive_pattern:
        files = name_drives(files, source.drive_pattern)
    files = _with_broken_archives(files, inventory)
    # Splits come before the source's choices, so that changing those moves no frame.
    files = files.with_columns(reason=unwanted(files, source))
    files = leave_out(files, pl.when("video").then("reason"))
    frames = _in_order(_with_video_frames(files, inventory, source))
    frames = leave_out(frames.with_columns(assign_splits(frames)), pl.col("reason"))
    if source.max_frames and frames.height > source.max_frames:
        skipped[OVER_THE_CAP] = frames.height - source.max_frames
        frames = sample(frames, source.max_frames)
    if skipped and not has_both_sides(frames["split"]):  # the choices left one side only
        frames = frames.with_columns(assign_splits(frames))
    frames = frames.select(
        *_FIRST_COLUMNS,
        _stamps(frames, inventory.location.address),
        *STORED.names()[1:],
        "video",
        pl.selectors.starts_with("attr."),
    )
    return Listing(layout, conform(frames, LISTING_COLUMNS), dict(skipped))


def _ends_like(pattern: str) -> pl.Expr:
    return pl.col("frame").str.contains(f"(?i){pattern}")


def _not_a_picture() -> pl.Expr:
    return (
        pl.when(_ends_like(f"{IMAGE}|{VIDEO}"))
        .then(None)
        .when(_ends_like(ARCHIVE))
        .then(pl.lit("nested_archive"))
        .when(_ends_like(r"\.(?:rar|7z|hdf5|h5|zst)$"))
        .then(pl.lit("unsupported_archive"))
        .otherwise(pl.lit("not_an_image"))
    )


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


def _without_extensions(files: pl.DataFrame) -> pl.DataFrame:
    """Layouts see names without extensions, and a video as a folder."""
    stem = pl.col("path").str.replace(r"\.[^.]*$", "")
    video = _ends_like(VIDEO)
    return files.with_columns(
        path=pl.when(video).then(stem + f"/{VIDEO_LEAF}").otherwise(stem), video=video
    )


def _with_broken_archives(files: pl.DataFrame, inventory: Inventory) -> pl.DataFrame:
    """They are listed like frames, so that they are counted and named as unreadable."""
    broken = inventory.broken.with_columns(path="frame", drive=pl.lit("."), front=True, video=False)
    return pl.concat([files, broken], how="diagonal") if broken.height else files


def _with_video_frames(files: pl.DataFrame, inventory: Inventory, source: Source) -> pl.DataFrame:
    if not files["video"].any():
        return files
    sampled = sample_videos(inventory.location, files.filter("video"), fps=source.video_fps)
    return pl.concat([files.filter(~pl.col("video")), sampled])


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
    return frames.drop("path", "front")[keys["row"]].with_columns(keys["index"])


def _natural(text: pl.Expr) -> pl.Expr:
    padded = text.str.replace_all(r"[0-9]+", "0" * 19 + "${0}")
    return padded.str.replace_all(r"0*([0-9]{20})", "${1}")


def _stamps(frames: pl.DataFrame, address: str) -> pl.Series:
    parts = frames.select(pl.concat_str("frame", "size", "offset", "version", separator="\0"))
    stamps = (checksum(f"{address}/{part}".encode()) for part in parts.to_series())
    return pl.Series("stamp", stamps, dtype=pl.String)
