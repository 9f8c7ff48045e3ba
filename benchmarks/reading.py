"""Decoding and listing by themselves."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from benchmarks.frames import write_placeholders
from benchmarks.measuring import Bench, Result, python, seconds
from sedd_ops.datasets.decoding import decode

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


def _with_pillow(content: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
