"""The bytes and pixels of listed frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from sedd_ops.datasets.decoding import decode
from sedd_ops.datasets.locations import locate
from sedd_ops.datasets.source import Source


@dataclass(frozen=True)
class Payload:
    frame: str
    content: bytes | np.ndarray | None
    error: str | None = None


def read_frames(source: Source, frames: pl.DataFrame) -> Iterator[Payload]:
    location = locate(source.location)
    for frame in frames["frame"]:
        yield Payload(frame, location.read(frame))


def read_pixels(source: Source, frames: pl.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    for payload in read_frames(source, frames):
        assert payload.content is not None
        yield payload.frame, decode(payload.content).pixels
