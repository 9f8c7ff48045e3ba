"""The bytes and pixels of listed frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.decoding import UnreadableFrame, decode
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.locations import locate
from sedd_ops.datasets.storage.stored import STREAM
from sedd_ops.datasets.videos import read_videos


@dataclass(frozen=True)
class Payload:
    frame: str
    content: bytes | np.ndarray | None  # an image file, or the RGB pixels of a video's frame
    error: str | None = None  # a lasting fault of this file; passing trouble raises instead


def read_frames(source: Source, frames: pl.DataFrame) -> Iterator[Payload]:
    """One payload for each listed row, in the order that suits the container."""
    location = locate(source.location)
    in_video = pl.col("video") & pl.col("fault").is_null()
    for stored, content, error in read_files(location, frames.filter(~in_video)):
        yield Payload(stored.frame, content, error)
    for frame, pixels, error in read_videos(location, frames.filter(in_video)):
        yield Payload(frame, pixels, error)


def read_pixels(source: Source, frames: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """The names and RGB pixels of frames that are known to be readable."""
    for payload in read_frames(source, frames):
        yield payload.frame, pixels_of(payload)


def pixels_of(payload: Payload) -> np.ndarray:
    try:
        if payload.content is None:
            raise UnreadableFrame(payload.error)
        return decode(payload.content).pixels
    except UnreadableFrame as error:
        raise SeddError(
            f"{payload.frame} is unreadable ({error}): replace or exclude it."
        ) from None


def shard_frames(frames: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Parts of about `size` rows to read apart.

    A video or a compressed tar stays in one part, since it can only be read from its start.
    """
    whole = (
        pl.when(pl.col("packing") == STREAM)
        .then("file")
        .when("video")
        .then(pl.col("frame").str.replace(r"/\d+$", ""))
        .otherwise("frame")
    )
    rows = frames.with_columns(_whole=whole).sort("_whole", maintain_order=True)
    shard = (pl.col("_whole").rank("min") - 1) // size
    parts = rows.with_columns(_whole=shard).partition_by("_whole", include_key=False)
    return parts if frames.height else []
