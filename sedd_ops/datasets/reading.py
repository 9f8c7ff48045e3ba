"""The bytes and pixels of listed frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.columns import LISTING_COLUMNS, conform
from sedd_ops.datasets.decoding import Samples, UnreadableFrame, decode
from sedd_ops.datasets.recordings import NUMBER, read_recordings
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.storage.archives import STREAM
from sedd_ops.datasets.storage.containers import read_files
from sedd_ops.datasets.storage.filesystem import Location


@dataclass(frozen=True)
class Payload:
    frame: str
    content: bytes | Samples | None  # an image file, or a picture from a video or bag
    error: str | None = None  # a lasting fault of this file; passing trouble raises instead
    bits: int | None = None  # how many of 16 bits are used, if not all


def read_frames(source: Source, frames: pl.DataFrame) -> Iterator[Payload]:
    """One payload for each listed row, in the order that suits the container."""
    return read_at(source.locate(), frames)


def read_at(location: Location, frames: pl.DataFrame) -> Iterator[Payload]:
    frames = conform(frames, LISTING_COLUMNS)
    bits = dict(frames.select("frame", "bits").drop_nulls().iter_rows())
    is_recorded = pl.col("video") & pl.col("fault").is_null()
    for stored, content, error in read_files(location, frames.filter(~is_recorded)):
        yield Payload(stored.frame, content, error, bits.get(stored.frame))
    for frame, picture, error in read_recordings(location, frames.filter(is_recorded)):
        yield Payload(frame, picture, error, bits.get(frame))


def frame_addresses(source: Source, frames: pl.DataFrame) -> list[str]:
    """Where each frame lies, in full and safe to show. A list of these is a location too."""
    location = source.locate()
    folder, _, name = location.address.rpartition("/")
    addresses = []
    for frame, file in frames.select("frame", "file").iter_rows():
        # An image, video or bag that is the whole location already starts its frames' names.
        starts_with_name = not file and f"{frame}/".startswith(f"{name}/")
        addresses.append(f"{folder}/{frame}" if starts_with_name else location.name(frame))
    return addresses


def read_pixels(source: Source, frames: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """The names and RGB pixels of frames that are known to be readable."""
    for payload in read_frames(source, frames):
        yield payload.frame, pixels_of(payload)


def pixels_of(payload: Payload) -> np.ndarray:
    try:
        if payload.content is None:
            raise UnreadableFrame(payload.error)
        return decode(payload.content, payload.bits).pixels
    except UnreadableFrame as error:
        raise SeddError(
            f"{payload.frame} is unreadable ({error}): replace or exclude it."
        ) from None


def shard_frames(frames: pl.DataFrame, size: int) -> list[pl.DataFrame]:
    """Parts of about `size` rows to read apart.

    A video, a bag or a compressed tar stays in one part, since it can only be read from its start.
    """
    whole = (
        pl.when(pl.col("packing") == STREAM)
        .then("file")
        .when("video")
        .then(pl.col("frame").str.replace(NUMBER, ""))
        .otherwise("frame")
    )
    rows = frames.with_columns(_whole=whole).sort("_whole", maintain_order=True)
    shard = (pl.col("_whole").rank("min") - 1) // size
    parts = rows.with_columns(_whole=shard).partition_by("_whole", include_key=False)
    return parts if frames.height else []
