"""Which files of a location are frames."""

from dataclasses import dataclass

import polars as pl

from sedd_ops.datasets.locations import locate
from sedd_ops.datasets.source import Source
from sedd_ops.hashing import fingerprint


@dataclass(frozen=True)
class Listing:
    layout: str
    frames: pl.DataFrame
    skipped: dict[str, int]


def list_frames(source: Source) -> Listing:
    location = locate(source.location)
    rows = [(e.path, fingerprint(location.address, *e)) for e in sorted(location.walk())]
    text = pl.lit(None, pl.String)
    frames = (
        pl.DataFrame(rows, schema={"frame": pl.String, "stamp": pl.String}, orient="row")
        .filter(pl.col("frame").str.contains(r"(?i)\.(png|jpe?g|webp|bmp|tiff?)$"))
        .with_columns(drive=pl.col("frame").str.extract(r"^(.*)/").fill_null("."))
        .with_columns(index=pl.int_range(pl.len()).over("drive"))
        .with_columns(camera=text, condition=text, twin=text, night_hint=text)
        .with_columns(
            split=(pl.int_range(pl.len()) * 5 // pl.len()).replace_strict(
                {3: "val", 4: "test"}, default="train"
            )
        )
    )
    return Listing("plain", frames.head(source.max_frames or frames.height), {})
