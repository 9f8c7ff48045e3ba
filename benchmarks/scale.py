"""How a first refresh grows with the frames, once their Gram vectors are cached."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.frames import write_distinct, write_placeholders
from benchmarks.measuring import Bench, Result, python
from sedd_ops import Source, Workspace
from sedd_ops.base.tables import write_table
from sedd_ops.datasets.listing import list_frames
from sedd_ops.style.cache import ShardedTable
from sedd_ops.style.cropping import feature_key
from sedd_ops.style.views import DEFAULT_VIEWS

VECTORS = 1_000_000


def growth(bench: Bench) -> Iterator[Result]:
    frames = -(-VECTORS // len(DEFAULT_VIEWS.zones))
    (small, _), (large, memory) = (_refresh_from_cache(bench, n) for n in (frames // 10, frames))
    measure = f"Ten times the frames, to {frames:,} with a million cached vectors"
    yield Result(measure, f"{large:.0f} s: {large / small:.1f}x")
    yield Result("Its peak memory", f"{memory:.2f} GB")


def _refresh_from_cache(bench: Bench, count: int) -> tuple[float, float]:
    workspace = Workspace(bench.scratch / f"workspace-{count}")
    real = write_distinct(bench.scratch / "real", bench.mixed, 150)
    workspace.add("real", real, role="reference", night="keep")
    workspace.refresh()
    folder = write_placeholders(bench.scratch / f"frames-{count}", count)
    _fill_cache(workspace.home.cache, list_frames(Source(location=str(folder))).frames)
    workspace.add("many", folder, night="keep")
    measured = python("-m", "pipelines", "refresh", "-w", workspace.home.root)
    shutil.rmtree(workspace.home.root)
    return measured


def _fill_cache(cache: Path, frames: pl.DataFrame) -> None:
    """Give each listed file the cached row of a real frame, under a checksum of its own."""
    (features,), (checksums,) = cache.glob("*/features-*"), cache.glob("*/checksums")
    real, rng = pl.read_parquet(features / "*.parquet"), np.random.default_rng(0)
    for number, shard in enumerate(frames.iter_slices(500)):
        own = [rng.bytes(16).hex() for _ in range(len(shard))]
        keys = pl.Series(map(feature_key, own, shard["frame"]))
        rows = real[rng.integers(len(real), size=len(shard))].with_columns(key=keys)
        write_table(features / f"{number}.parquet", rows, compress=False)
        write_table(
            checksums / f"{number}.parquet", shard.select(key="stamp", checksum=pl.Series(own))
        )
    for folder in (features, checksums):
        ShardedTable(folder, {}).rescan()
