"""A source's own choices: cameras, conditions, globs, drive names and the cap."""

import fnmatch
import re
from collections.abc import Sequence

import polars as pl
import xxhash

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.account import UNKNOWN
from sedd_ops.datasets.source import Source


def unwanted(frames: pl.DataFrame, source: Source) -> pl.Expr:
    """Why the source leaves each row out, or null."""
    camera = pl.col("front")
    if source.cameras:  # a table of attributes may name cameras too
        camera |= _among("camera", source.cameras)
    reasons = [pl.when(~camera).then(pl.lit("other_camera"))]
    if source.conditions:
        condition = _among("condition", source.conditions)
        reasons.append(pl.when(~condition).then(pl.lit("other_condition")))
    if source.include:
        included = matches_globs(frames["frame"], source.include)
        reasons.append(pl.when(~included).then(pl.lit("not_included")))
    if source.exclude:
        excluded = matches_globs(frames["frame"], source.exclude)
        reasons.append(pl.when(excluded).then(pl.lit("excluded_by_glob")))
    return pl.coalesce(reasons)


def matches_globs(paths: pl.Series, globs: Sequence[str]) -> pl.Series:
    """A glob matches any run of whole folder and file names, as a pattern or as it is written."""
    patterns = []
    for glob in globs:
        glob = glob.replace("\\", "/").removeprefix("./").strip("/")
        pattern = fnmatch.translate(f"*/{glob.replace('**/', '*')}/*")
        patterns += [pattern, f".*/{re.escape(glob)}/"]
    matchers = [re.compile(pattern).match for pattern in patterns]
    found = (any(match(f"/{path}/") for match in matchers) for path in paths)
    return pl.Series(found, dtype=pl.Boolean)


def name_drives(frames: pl.DataFrame, pattern: str) -> pl.DataFrame:
    """Names drives by the group `drive`, or else the first group, or else the whole match."""
    regex = re.compile(pattern)
    group = regex.groupindex.get("drive", min(1, regex.groups))
    matches = map(regex.search, frames["frame"])
    names = pl.Series(((match and match[group]) or None for match in matches), dtype=pl.String)
    if frames.height and names.null_count() == frames.height:
        raise SeddError(
            f"drive_pattern {pattern!r} matches no frame: "
            f"write it for paths such as {frames['frame'][0]}."
        )
    return frames.with_columns(drive=pl.coalesce(names, "drive"))


def sample(frames: pl.DataFrame, count: int) -> pl.DataFrame:
    """The `count` rows with the lowest lots. A frame's lot is the same in any container."""
    drive = pl.col("drive").str.extract(r"([^/]*)$") if frames["drive"].n_unique() > 1 else None
    name = pl.col("frame").str.extract(r"([^/]*?)(?:\.[^./]*)?$")
    keys = frames.select(
        pl.concat_str(drive, "condition", "camera", name, separator="/", ignore_nulls=True)
    ).to_series()
    lots = pl.Series((xxhash.xxh3_64_intdigest(key.encode()) for key in keys), dtype=pl.UInt64)
    return frames.filter(lots.rank("ordinal") <= count)


def _among(column: str, names: Sequence[str]) -> pl.Expr:
    wanted = [name.lower() for name in names]
    return pl.col(column).fill_null(UNKNOWN).str.to_lowercase().is_in(wanted)
