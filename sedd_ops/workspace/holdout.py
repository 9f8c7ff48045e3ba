"""Splits of datasets that are too small for 6:2:2."""

import polars as pl

from sedd_ops.gap.sets import FEWEST_FRAMES
from sedd_ops.workspace.settings import Role


def settled_split(frames: pl.DataFrame, role: Role) -> pl.Expr:
    """Leave a reference enough frames to measure to, and a training set something to train on."""
    training = frames.filter(split="train")["frame"]
    held_out = len(frames) - len(training)
    if role == "candidate" or (held_out >= FEWEST_FRAMES and len(training) >= FEWEST_FRAMES):
        return pl.col("split")
    spare = len(frames) - FEWEST_FRAMES
    if role == "training" and (held_out < FEWEST_FRAMES or spare < FEWEST_FRAMES):
        training = frames["frame"]
    elif held_out < FEWEST_FRAMES:
        training = training.head(max(spare, 0))
    else:
        training = frames["frame"].head(min(spare, round(0.6 * len(frames))))
    return (
        pl.when(pl.col("frame").is_in(training.implode()))
        .then(pl.lit("train"))
        .otherwise(pl.col("split").replace("train", "test"))
        .alias("split")
    )
