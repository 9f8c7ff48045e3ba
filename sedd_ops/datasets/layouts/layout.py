"""What a layout declares."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from sedd_ops.datasets.storage.inventory import Inventory

VIDEO_LEAF = "<video>"  # a video is matched as a folder that holds one file of this name


@dataclass(frozen=True)
class Photos:
    """A regex for frames. Its groups `drive`, `index`, `camera` and `condition` become columns.

    It is searched, without case, in the path without its extension. The path includes the folders
    above the location, so a pattern must be too particular to match a parent by accident.
    """

    pattern: str
    is_second_copy: bool = False  # such as blurred frames: taken only where there are no others


@dataclass(frozen=True)
class NotPhotos:
    """The same, for masks, depth and flow."""

    pattern: str


@dataclass(frozen=True)
class Layout:
    name: str
    rules: tuple[Photos | NotPhotos, ...]  # the first that matches a file decides
    # Which frames are from the front camera.
    front: pl.Expr = field(default_factory=lambda: pl.lit(True))
    # Refines the frames' columns from `full`, the path that was matched, and from tables.
    describe: Callable[[pl.DataFrame, Inventory], pl.DataFrame] = lambda frames, _: frames
    # False where the names are common enough for a plain folder to use them too.
    distinctive: bool = True
    # A regex for a file that the dataset never has, and that shows a tree to be an imitation.
    unless: str | None = None


def camera_is(*names: str) -> pl.Expr:
    return pl.col("camera").str.to_lowercase().is_in([name.lower() for name in names])


def update(frames: pl.DataFrame, facts: pl.DataFrame, *, on: pl.Expr) -> pl.DataFrame:
    """Overwrites columns with the facts that are known, matching `on` to their column `key`."""
    facts = facts.group_by("key").agg(pl.all().drop_nulls().first())
    return frames.with_columns(key=on).update(facts, on="key").drop("key")
