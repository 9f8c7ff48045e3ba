"""Decoding, listing and the cache by themselves."""

import io
import time
from collections.abc import Callable, Iterator

import av
import numpy as np
import polars as pl
from PIL import Image

from benchmarks.frames import write_placeholders
from benchmarks.measuring import Bench, Result, python, seconds
from sedd_ops.base.parallel import usable_cores
from sedd_ops.datasets.decoding import decode
from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.style.cache import ShardedTable

_LIST = """
import sys
from sedd_ops.datasets.listing import Source, list_frames
list_frames(Source(location=sys.argv[1]))
"""


def decoding(bench: Bench) -> Iterator[Result]:
    def milliseconds(step: Callable[[bytes], object], files: list[bytes]) -> float:
        return 1000 * min(seconds(lambda: list(map(step, files))) for _ in range(3)) / len(files)

    for kind, files in bench.kinds.items():
        own, pillow = (milliseconds(step, files[:20]) for step in (decode, _with_pillow))
        yield Result(f"Decoding on one core, {kind}", f"{own:.1f} ms: {pillow / own:.1f}x Pillow")


def listing(bench: Bench) -> Iterator[Result]:
    for count in (100_000, 1_000_000):
        taken, memory = python("-c", _LIST, write_placeholders(bench.scratch / str(count), count))
        yield Result(
            f"Listing {count:,} files, whole process", f"{taken:.0f} s and {memory:.2f} GB"
        )


def videos(bench: Bench) -> Iterator[Result]:
    """720p and 360p in turn, since recordings of equal cost are the easy case."""
    pictures = [decode(content).pixels for content in list(bench.kinds.values())[1][:6]]
    originals = [_video(pictures, 1280, 720), _video(pictures, 640, 360)]
    for number in range(8 * usable_cores()):
        (bench.scratch / f"{number:03}.mp4").write_bytes(originals[number % 2])
    source = Source(location=str(bench.scratch))
    frames = list_frames(source).frames

    def read(parts: list[pl.DataFrame]) -> tuple[float, float]:
        """The seconds that it takes, and how many cores are busy meanwhile."""
        start = time.process_time()
        taken = seconds(lambda: [sum(1 for _ in read_frames(source, part)) for part in parts])
        return taken, (time.process_time() - start) / taken

    apart, _ = min(read(frames.partition_by("file")) for _ in range(3))
    together, busy = min(read([frames]) for _ in range(3))
    found = f"{apart / together:.1f}x one after another, with {busy:.1f} cores busy"
    yield Result(f"Reading videos on {usable_cores()} cores", found)


def _video(pictures: list[np.ndarray], width: int, height: int) -> bytes:
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as video:
        # With more threads it writes slices, and even a lone video is decoded on several cores.
        options = {"preset": "veryfast", "threads": "1"}
        stream = video.add_stream("libx264", 30, width=width, height=height, options=options)
        for number in range(180):
            pixels = np.roll(pictures[number // 30], 4 * number, axis=1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    return file.getvalue()


def cache_lookup(bench: Bench) -> Iterator[Result]:
    def keys(batch: int) -> list[str]:
        return [f"{batch}-{frame}" for frame in range(500)]

    def look_up() -> float:
        start = time.process_time()
        table = ShardedTable(bench.scratch, schema)
        assert sum(map(len, table.fetch(pl.Series(keys(0)), ["width"]))) == 500
        return time.process_time() - start

    schema = {"key": pl.String, "width": pl.Int32}
    costs = []
    for batches in (range(1), range(1, 1001)):
        for batch in batches:
            ShardedTable(bench.scratch, schema).add([{"key": k, "width": 1} for k in keys(batch)])
        costs.append(1000 * min(look_up() for _ in range(20)))
    yield Result(
        "Finding 500 frames in the cache",
        f"{costs[0]:.1f} ms alone, and {costs[1]:.1f} ms beside 1,000 other batches",
    )


def _with_pillow(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
