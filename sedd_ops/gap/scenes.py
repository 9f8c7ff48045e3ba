"""Which frames of two sets show the same scene, and which scenes a build lacks."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.gap.wording import NAMED

# A video's frames are named <file>.<extension>/<number>.
_EXTENSION = r"\.[A-Za-z][A-Za-z0-9]{1,4}(/\d+)?$"


@dataclass(frozen=True)
class Missing:
    """The baseline's scenes that a build lacks."""

    scenes: int
    of: int
    drives: tuple[str, ...] = ()  # those that are missing whole
    examples: tuple[str, ...] = ()  # frames of the others; none when the names tell nothing

    @property
    def share(self) -> float:
        return self.scenes / self.of


def scene_of(frames: pl.DataFrame) -> pl.Series:
    """The `scene` column if there is one, else the relative path without its extension."""
    if "scene" in frames.columns:
        return frames["scene"]
    return frames["frame"].str.replace(_EXTENSION, "${1}").alias("scene")


def pair_rows(one: pl.DataFrame, other: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The positions, in each table of frames, of the scenes that both hold."""
    pairs = _keys(one).join(_keys(other), on="scene").sort("row")
    return pairs["row"].to_numpy(), pairs["row_right"].to_numpy()


def find_missing(build: EmbeddedSet, baseline: EmbeddedSet) -> Missing:
    """Count by name where the builds share their names, and else by drives and numbers.

    A frame that was read and then left out is not missing: other limits count those.
    """
    present = [build.frames] if build.left_out is None else [build.frames, build.left_out]
    names = pl.concat(scene_of(frames) for frames in present)
    is_found = scene_of(baseline.frames).is_in(names.implode())
    # Under a cap, a larger build is sampled more thinly, and so holds fewer of the sampled scenes.
    thinning = min(_sampled_share(build) / _sampled_share(baseline), 1)
    if 2 * is_found.sum() >= thinning * min(len(baseline), len(names)):
        if thinning == 1:
            missing = _named(baseline, is_found)
            unnamed = build.read - len(names)
            return replace(missing, scenes=max(missing.scenes - unnamed, 0))
        expected = thinning * len(baseline)
        chance = 2.5 * math.sqrt(expected * (1 - thinning))
        short = max(expected - chance - int(is_found.sum()), 0)
        return Missing(round(short / thinning), len(baseline))

    listed, old_listed = build.read + build.unread, baseline.read + baseline.unread
    fewer = Missing(max(old_listed - listed, 0), old_listed)
    drives = pl.concat(frames["drive"] for frames in present).unique()
    old_drives = baseline.frames["drive"]
    is_found = old_drives.is_in(drives.implode())
    shared = old_drives.filter(is_found).n_unique()
    if thinning == 1 and 2 * shared > min(len(drives), old_drives.n_unique()):
        return max(_named(baseline, is_found), fewer, key=lambda missing: missing.share)
    return fewer


def _named(baseline: EmbeddedSet, is_found: pl.Series) -> Missing:
    absent = baseline.frames.filter(~is_found)
    in_part = absent["drive"].is_in(baseline.frames["drive"].filter(is_found).implode())
    drives = absent["drive"].filter(~in_part).unique().sort()
    examples = absent["frame"].filter(in_part).sort()[:NAMED]
    return Missing(len(absent), len(baseline), tuple(drives), tuple(examples))


def _sampled_share(embedded: EmbeddedSet) -> float:
    return max(embedded.read, 1) / (max(embedded.read, 1) + embedded.unread)


def _keys(frames: pl.DataFrame) -> pl.DataFrame:
    scene = scene_of(frames)
    # Where a.png lies beside a.jpg, only the full name tells them apart.
    return scene.zip_with(scene.is_unique(), frames["frame"]).to_frame().with_row_index("row")
