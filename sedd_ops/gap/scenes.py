"""Which frames of two sets show the same scene."""

import numpy as np
import polars as pl

from sedd_ops.gap.sets import EmbeddedSet

# A video's frames are named <file>.<extension>/<number>.
_EXTENSION = r"\.[A-Za-z][A-Za-z0-9]{1,4}(/\d+)?$"


def scene_of(frames: pl.DataFrame) -> pl.Series:
    """The `scene` column if there is one, else the relative path without its extension."""
    if "scene" in frames.columns:
        return frames["scene"]
    return frames["frame"].str.replace(_EXTENSION, "${1}").alias("scene")


def pair_rows(one: EmbeddedSet, other: EmbeddedSet) -> tuple[np.ndarray, np.ndarray]:
    """The positions, in each set, of the scenes that both hold."""
    pairs = _keys(one).join(_keys(other), on="scene").sort("row")
    return pairs["row"].to_numpy(), pairs["row_right"].to_numpy()


def _keys(embedded: EmbeddedSet) -> pl.DataFrame:
    scene, frame = scene_of(embedded.frames), embedded.frames["frame"]
    # Where a.png lies beside a.jpg, only the full name tells them apart.
    return scene.zip_with(scene.is_unique(), frame).to_frame().with_row_index("row")
