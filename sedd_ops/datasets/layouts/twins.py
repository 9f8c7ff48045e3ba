"""The KITTI tracking drives that Virtual KITTI clones, frame for frame."""

import polars as pl

# Their splits are fixed, so that every dataset agrees. By length these come to 60:24:16.
TWIN_SPLITS = {1: "train", 20: "train", 2: "val", 6: "val", 18: "test"}


def twin(drive_number: pl.Expr) -> pl.Expr:
    """`<drive>/<index>` without padding, or null for a drive that has no clone."""
    number = drive_number.cast(pl.Int64)
    return pl.when(number.is_in(list(TWIN_SPLITS))).then(pl.format("{}/{}", number, "index"))
