"""Capped samples of frames that barely change when a dataset grows."""

import numpy as np
import polars as pl

from sedd_ops.base.hashing import seed_from
from sedd_ops.datasets.dataset import Dataset

AUGMENTED_FRAMES = 80  # of a dataset get training copies


def stable_sample(frames: pl.DataFrame, limit: int) -> pl.DataFrame:
    """The rows whose names hash lowest, in their own order.

    A frame that is chosen from a set is chosen from every subset that holds it.
    """
    if len(frames) <= limit:
        return frames
    ranks = np.array([seed_from("sample", name) for name in frames["frame"]], np.uint64)
    return frames[np.sort(ranks.argsort()[:limit])]


def capped(dataset: Dataset, limit: int) -> Dataset:
    return dataset.with_frames(stable_sample(dataset.frames, limit))
