"""Frames of videos, sampled at a set rate. `av` is imported only when there is a video."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl

from sedd_ops.datasets.decoding import UnreadableFrame, require_size
from sedd_ops.datasets.storage.archives import DAMAGE
from sedd_ops.datasets.storage.containers import open_files
from sedd_ops.datasets.storage.filesystem import Location

VIDEO = r"\.(?:mp4|m4v|mov|mkv|webm|avi|mts|m2ts)$"
# Left to itself, FFmpeg would also follow a playlist to other files and hosts.
_FORMATS = {"format_whitelist": "mov,matroska,avi,mpegts"}


def sample_videos(location: Location, videos: pl.DataFrame, *, fps: float) -> pl.DataFrame:
    """Turns each video's row into a row for each sampled frame, or marks it with its fault."""
    samples: list[tuple[str, list[int] | None, str | None]] = []
    for stored, file in open_files(location, videos):
        try:
            count, rate = _measure(file)
            step = max(1.0, rate / fps)
            numbers = np.floor(np.arange(0, count - 0.5, step) + 0.5).astype(int)
            samples.append((stored.frame, numbers.tolist(), None))
        except _faults() as error:
            samples.append((stored.frame, None, stored.fault or _describe(error)))
    schema = {"frame": pl.String, "index": pl.List(pl.Int64), "fault": pl.String}
    sampled = pl.DataFrame(samples, schema=schema, orient="row")  # type: ignore[arg-type]
    return (
        videos.drop("index", "fault")
        .join(sampled, on="frame")
        .explode("index", keep_nulls=True)
        .with_columns(frame=pl.concat_str("frame", "index", separator="/", ignore_nulls=True))
        .select(videos.columns)
    )


def read_videos(
    location: Location, frames: pl.DataFrame
) -> Iterator[tuple[str, np.ndarray | None, str | None]]:
    """Each frame's name with its RGB pixels or its fault. Each video is decoded once."""
    videos = frames.group_by(pl.col("frame").str.replace(r"/\d+$", ""), maintain_order=True).agg(
        pl.exclude("frame").first(), numbers=pl.col("index").sort()
    )
    numbers = dict(videos.select("frame", "numbers").iter_rows())
    for stored, file in open_files(location, videos):
        wanted = numbers[stored.frame][::-1]
        fault = "the video ends before this frame"
        try:
            for number, picture in enumerate(_pictures(file)):
                if number == wanted[-1]:
                    pixels = np.rot90(picture.to_ndarray(format="rgb24"), picture.rotation // 90)
                    yield f"{stored.frame}/{wanted.pop()}", np.ascontiguousarray(pixels), None
                if not wanted:
                    break
        except _faults() as error:
            fault = _describe(error)
        yield from ((f"{stored.frame}/{number}", None, fault) for number in reversed(wanted))


def _measure(file: IO[bytes]) -> tuple[int, float]:
    """The number of frames and their rate, without decoding."""
    with _open(file) as container:
        stream = _stream(container)
        rate = float(stream.average_rate or stream.guessed_rate or 0)
        count = stream.frames or sum(packet.size > 0 for packet in container.demux(stream))
        if stream.frames and stream.duration:  # a trimmed MP4 also counts the frames cut from it
            count = min(count, round(stream.duration * stream.time_base * rate))
    if not count or not rate:
        raise UnreadableFrame("a video without frames")
    return count, rate


def _pictures(file: IO[bytes]) -> Iterator[Any]:
    with _open(file) as container:
        stream = _stream(container)
        # Decoders paint over damage unless told otherwise, and later frames inherit the paint.
        stream.codec_context.options = {"err_detect": "crccheck+explode"}
        for picture in container.decode(stream):
            if picture.is_corrupt:
                raise UnreadableFrame("damaged video")
            yield picture


def _open(file: IO[bytes]) -> Any:
    import av

    return av.open(file, "r", container_options=_FORMATS)


def _stream(container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.codec_context is None:
        raise UnreadableFrame("no video stream of a known codec")
    require_size(stream.width, stream.height)
    return stream


def _faults() -> tuple[type[Exception], ...]:
    import av

    return (av.FFmpegError, UnreadableFrame, *DAMAGE)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, UnreadableFrame) else "truncated or damaged video"
