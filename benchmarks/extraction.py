"""Cold extraction on the CPU: against a plain loop and FID, and from each container."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result, seconds
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.style.compute import Compute
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter.model import starter_model

FRAMES, PEER_FRAMES = 400, 64
DEFAULT = Compute(device="cpu")
FLOAT32 = Compute(device="cpu", precision="float32")


def against_peers(bench: Bench) -> Iterator[Result]:
    from benchmarks.fid import write_weights
    from benchmarks.peers import fid_rate, loop_rate

    weights = write_weights(bench.scratch / "inception.pth")
    rates = []
    # In a process of their own, which our extraction's settings do not reach.
    with ProcessPoolExecutor(1, get_context("spawn")) as peers:
        for kind, originals in bench.kinds.items():
            folder = write_distinct(bench.scratch / kind, originals, FRAMES)
            few = write_distinct(bench.scratch / f"{kind} for the peers", originals, PEER_FRAMES)
            dataset, embeddings = extract(few, FLOAT32)
            files = [few / frame for frame in dataset.frames["frame"]]
            loop, looped = peers.submit(loop_rate, files, starter().to_bytes()).result()
            np.testing.assert_allclose(looped, embeddings, atol=0.01)
            fid = peers.submit(fid_rate, weights, few, PEER_FRAMES).result()
            default, float32 = (extraction_rate(folder, FRAMES, one) for one in (DEFAULT, FLOAT32))
            rates.append((default, float32, loop, fid))
            yield Result(f"Cold extraction, {kind}", _ratios(*rates[-1]))
    yield Result("Their geometric mean", _ratios(*map(geometric_mean, zip(*rates, strict=True))))


def _ratios(default: float, float32: float, loop: float, fid: float) -> str:
    return (
        f"{default:.0f} frames/s: {default / loop:.1f}x the loop, {default / fid:.1f}x FID "
        f"(in float32 {float32:.0f}: {float32 / loop:.1f}x, {float32 / fid:.1f}x)"
    )


def containers(bench: Bench) -> Iterator[Result]:
    from benchmarks.slow_s3 import slow_s3

    count = 600
    folder = write_distinct(bench.scratch / "frames", bench.mixed, count)
    from_folder = extraction_rate(folder, count)
    with slow_s3(bench.scratch) as bucket:
        locations = {
            "S3 with 30 ms per request": f"{bucket}/frames",
            "zip (deflated)": shutil.make_archive(str(folder), "zip", folder),
            "uncompressed tar": shutil.make_archive(str(folder), "tar", folder),
        }
        for name, location in locations.items():
            share = extraction_rate(location, count) / from_folder
            yield Result(f"From {name}", f"{share:.0%} of a folder's speed")


def extraction_rate(location: str | Path, count: int, compute: Compute = DEFAULT) -> float:
    """Frames per second in the better of two runs."""
    return count / min(seconds(partial(extract, location, compute)) for _ in range(2))


def extract(location: str | Path, compute: Compute) -> tuple[Dataset, np.ndarray]:
    """All of it: listing, checksums, the night score, thumbnails, the cache and the head."""
    with tempfile.TemporaryDirectory() as folder:
        store = FeatureStore(Path(folder), starter().featurizer, compute)
        dataset = store.load("frames", Source(location=str(location), night="keep"))
        return dataset, store.embed(dataset, starter())


@cache
def starter() -> StyleModel:
    return starter_model(load_trunk_weights())
