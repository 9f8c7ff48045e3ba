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
    pictures = [decode(content).pixels for content in list(bench.kinds.values())[1][:6]]
    path = bench.scratch / "0.mp4"
    with av.open(path, "w") as video:
        options = {"preset": "veryfast"}
        stream = video.add_stream("libx264", 30, width=1280, height=720, options=options)
        for number in range(180):
            pixels = np.roll(pictures[number // 30], 4 * number, axis=1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())
    for copy in range(1, 4 * usable_cores()):
        path.with_stem(str(copy)).write_bytes(path.read_bytes())
    source = Source(location=str(bench.scratch))
    frames = list_frames(source).frames

    def read(parts: list[pl.DataFrame]) -> float:
        return min(
            seconds(lambda: [sum(1 for _ in read_frames(source, part)) for part in parts])
            for _ in range(3)
        )

    gain = read(frames.partition_by("file")) / read([frames])
    yield Result(f"Reading videos on {usable_cores()} cores", f"{gain:.1f}x one after another")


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
