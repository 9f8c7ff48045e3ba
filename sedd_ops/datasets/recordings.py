"""Videos and bags as frames, sampled at a set rate.

A frame is named by its number among all those recorded: `clip.mp4/120`, `a.bag/cam/image/120`.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
import polars as pl

from sedd_ops.base.parallel import map_ahead, usable_cores
from sedd_ops.datasets import bags, videos
from sedd_ops.datasets.decoding import Samples, UnreadableFrame
from sedd_ops.datasets.formats import ARCHIVE, BAG, LFS_FAULT, LFS_POINTER
from sedd_ops.datasets.storage.archives import DAMAGE, STREAM, Stored
from sedd_ops.datasets.storage.containers import open_files
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.datasets.storage.memo import remembered

NUMBER = r"/\d+$"  # what a frame's name adds to that of its video or topic
IS_TEXT = "text, not a video"  # TypeScript shares .ts and .mts
_TIMES = pl.Schema(
    {"frame": pl.String(), "topic": pl.String(), "times": pl.List(pl.Float64), "fault": pl.String()}
)
_MOST_AT_ONCE = 16  # each open decoder holds several whole pictures

Item = TypeVar("Item")
Picture = tuple[str, bytes | Samples | None, str | None]  # a frame's name, and content or fault


def with_times(location: Location, recordings: pl.DataFrame) -> pl.DataFrame:
    """Adds the `times` of each row's frames, or its `fault`. A bag gives a row per image topic."""
    # The members of a compressed tar are read together, in one pass over it.
    together = pl.when(pl.col("packing") == STREAM).then("file").otherwise("frame")
    groups = (
        group for _, group in recordings.group_by(together.alias("with"), maintain_order=True)
    )
    found = map_ahead(
        partial(_remembered_times, location),
        groups,
        threads=location.readers,
        ahead=2 * location.readers,
    )
    times = pl.concat([pl.DataFrame(schema=_TIMES), *found])
    return (
        recordings.drop("topic", "times", "fault")
        .join(times, on="frame", how="left", maintain_order="left")
        .with_columns(frame=_with_topic(pl.col("frame")))
        .select(recordings.columns)
    )


def as_frames(files: pl.DataFrame, fps: float) -> pl.DataFrame:
    """Gives each row that is a `video` a row per frame. Its `numbers`, if set, choose them.

    A recording or archive that cannot be opened is as many lost frames as its like hold.
    """
    stills, recordings = files.filter(~pl.col("video")), files.filter("video")
    sound, lost = (recordings.filter(pl.col("fault").is_null() == ok) for ok in (True, False))
    sampled = [sample_numbers(times.to_numpy(), fps) for times in sound["times"]]
    numbers = pl.coalesce("numbers", pl.Series(sampled, dtype=pl.List(pl.Int64)))
    sound = sound.with_columns(index=numbers, times=None).explode("index")
    sound = sound.with_columns(frame=pl.format("{}/{}", "frame", "index"))
    frames = pl.concat([stills, sound], how="vertical_relaxed")

    wanted = frames.filter(pl.col("reason").is_null())
    is_archive = pl.col("frame").str.contains(f"(?i){ARCHIVE}")
    in_archives = wanted.filter(pl.col("file").str.contains(f"(?i){ARCHIVE}"))["file"]
    in_recordings = wanted.filter("video")["frame"].str.replace(NUMBER, "")
    per_drive = _usual_count(wanted["drive"]) or 1
    count = (
        pl.when(is_archive)
        .then(_usual_count(in_archives) or per_drive)
        .otherwise(_usual_count(in_recordings) or 1)
    )
    lost = lost.with_columns(index=pl.coalesce("numbers", pl.int_ranges(count))).explode("index")
    # The first keeps the file's own name, by which the account shows it.
    is_first = pl.col("frame").is_first_distinct()
    name = pl.when(is_first).then("frame").otherwise(pl.format("{}/{}", "frame", "index"))
    return pl.concat([frames, lost.with_columns(frame=name)], how="vertical_relaxed")


def sample_numbers(times: np.ndarray, fps: float) -> list[int]:
    """The frames nearest to a steady beat. A pause, however long, repeats no frame."""
    if len(times) < 2:
        return list(range(len(times)))
    end = times[-1] + np.median(np.diff(times)) / 2
    # Each frame stands for the time up to halfway to its neighbours. A tie goes to the later one.
    edges = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, [end]]) - times[0]
    beats = np.ceil(edges * fps - 1e-6)
    is_taken = np.diff(beats) > 0
    is_taken[0] = True
    return np.flatnonzero(is_taken).tolist()


def read_recordings(location: Location, frames: pl.DataFrame) -> Iterator[Picture]:
    """Each row's picture. Several recordings are decoded at once, each from its start."""
    name = pl.col("frame").str.replace(NUMBER, "")
    recordings = frames.group_by(name, maintain_order=True).agg(
        pl.exclude("frame", "numbers").first(), numbers=pl.col("index")
    )
    wanted = recordings.select("frame", "topic", "numbers").rows_by_key("frame", unique=True)
    readers = (
        _read(location, stored, file, *wanted[stored.frame])
        for stored, file in open_files(location, recordings)
    )
    # A quick recording waits its turn behind a slow one, so each core gets two.
    return _in_turns(readers, min(2 * usable_cores(), _MOST_AT_ONCE))


def _usual_count(values: pl.Series) -> int:
    return round(float(np.median(values.unique_counts()))) if len(values) else 0


def _with_topic(name: pl.Expr) -> pl.Expr:
    topic = pl.col("topic").str.strip_chars("/")
    return pl.concat_str(name, topic, separator="/", ignore_nulls=True)


def _remembered_times(location: Location, group: pl.DataFrame) -> pl.DataFrame:
    key = ("times", group.select("frame", "size", "offset", "fault").rows())
    return remembered(location, group["version"].to_list(), key, lambda: _times(location, group))


def _times(location: Location, group: pl.DataFrame) -> pl.DataFrame:
    rows: list[tuple[str, str | None, list[float] | None, str | None]] = []
    for stored, file in open_files(location, group):
        try:
            with file:
                _require_recording(stored, file)
                if re.search(BAG, stored.frame, re.IGNORECASE):
                    topics = bags.message_times(file, _local_path(location, stored))
                    rows += [(stored.frame, name, t.tolist(), None) for name, t in topics.items()]
                else:
                    rows.append((stored.frame, None, videos.frame_times(file).tolist(), None))
        except UnreadableFrame as fault:
            rows.append((stored.frame, None, None, str(fault)))
    return pl.DataFrame(rows, schema=_TIMES, orient="row")


def _require_recording(stored: Stored, file: IO[bytes]) -> None:
    try:
        start = file.read(512)
        file.seek(0)
    except DAMAGE:
        raise UnreadableFrame("damaged in its archive") from None
    if stored.fault or not start:
        raise UnreadableFrame(stored.fault or "empty file")
    if start.startswith(LFS_POINTER):
        raise UnreadableFrame(LFS_FAULT)
    if stored.frame.endswith((".ts", ".mts")) and min(start) >= ord("\t"):
        raise UnreadableFrame(IS_TEXT)


def _read(
    location: Location, stored: Stored, file: IO[bytes], topic: str | None, numbers: list[int]
) -> Iterator[Picture]:
    left = set(numbers)
    fault = "the recording ends before this frame"
    found: Iterator[tuple[int, bytes | Samples | UnreadableFrame]]
    try:
        with file:
            if topic:
                found = bags.pictures(file, _local_path(location, stored), topic, set(numbers))
            else:
                found = videos.pictures(file, set(numbers))
            for number, content in found:
                left.remove(number)
                if isinstance(content, UnreadableFrame):
                    yield f"{stored.frame}/{number}", None, str(content)
                else:
                    yield f"{stored.frame}/{number}", content, None
    except UnreadableFrame as error:
        fault = str(error)
    for number in sorted(left):
        yield f"{stored.frame}/{number}", None, fault


def _local_path(location: Location, stored: Stored) -> Path | None:
    is_loose = stored.offset == 0 and stored.span == stored.size and stored.packing < 0
    return location.local_path(stored.file) if is_loose else None


def _in_turns(iterators: Iterator[Iterator[Item]], threads: int) -> Iterator[Item]:
    """The items of all iterators, of which `threads` work at once. The order is repeatable."""
    running: deque[tuple[Iterator[Item], Future[Item | None]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(running) < threads and (fresh := next(iterators, None)):
                running.append((fresh, pool.submit(next, fresh, None)))
            if not running:
                return
            iterator, future = running.popleft()
            item = future.result()
            if item is not None:
                running.append((iterator, pool.submit(next, iterator, None)))
                yield item
