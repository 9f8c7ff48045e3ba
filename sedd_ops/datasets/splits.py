"""Train, validation and test, 6:2:2, such that near copies of a frame stay on one side."""

import polars as pl

from sedd_ops.base.hashing import seed_from
from sedd_ops.datasets.layouts.kitti import TWIN_SPLITS

FEW_DRIVES = 7
_BY_FIFTH = ("train", "train", "train", "val", "test")


def assign_splits(frames: pl.DataFrame) -> pl.Series:
    """The split of each row of `frames`, which are sorted by `drive` and `index`.

    Whole drives go by a hash of their name. With few drives, each is cut into blocks. The test
    for "few" can only turn false as drives are added, so a growing set changes method once.
    """
    lots = {drive: _BY_FIFTH[seed_from("split", drive) % 5] for drive in frames["drive"].unique()}
    by_drive = pl.col("drive").replace_strict(lots, return_dtype=pl.String)
    moment = pl.col("index").rank("dense")
    in_blocks = _blocks(moment - 1, moment.max()).over("drive")
    can_be_cut = moment.max().over("drive") >= len(_BY_FIFTH)

    by_twin = (
        pl.col("twin")
        .str.extract(r"^(\d+)")
        .cast(pl.Int64)
        .replace_strict(TWIN_SPLITS, default=None, return_dtype=pl.String)
    )
    if not has_both_sides(frames.select(by_twin).to_series()):
        by_twin = pl.when(pl.col("twin").is_not_null()).then(in_blocks)

    row = pl.struct("drive", "index").rle_id()
    methods = [
        by_drive,
        pl.when(can_be_cut).then(in_blocks).otherwise(by_drive),
        _blocks(row, row.max() + 1),
    ]
    if len(lots) <= FEW_DRIVES:
        del methods[0]
    for method in methods:
        splits = frames.select(split=pl.coalesce(by_twin, method)).to_series()
        if has_both_sides(splits):
            break
    return splits


def _blocks(position: pl.Expr, count: pl.Expr) -> pl.Expr:
    fifth = position.cast(pl.Int64) * 5 // count
    # Of two frames, the second is held out.
    fifth = pl.when((position > 0) & (count == 2)).then(4).otherwise(fifth)
    return fifth.replace_strict(dict(enumerate(_BY_FIFTH)), return_dtype=pl.String)


def has_both_sides(splits: pl.Series) -> bool:
    return (splits.drop_nulls() == "train").n_unique() == 2
