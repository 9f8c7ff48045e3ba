"""The one pass over a dataset's bytes, arranged to keep every core and the GPU busy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from multiprocessing import current_process

import numpy as np
import polars as pl

from sedd_ops.base.parallel import batched, map_ahead, map_in_processes
from sedd_ops.datasets.reading import Payload, read_frames, shard_frames
from sedd_ops.datasets.source import Source
from sedd_ops.style.compute import Compute
from sedd_ops.style.cropping import FRAMES_AT_ONCE, Copies, Cropper, Extracted, Keys, Row
from sedd_ops.style.devices import GPU_STREAMS
from sedd_ops.style.engine import Engine, map_on_cores
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.gpu_jpeg import decodes_jpegs

__all__ = ["Copies", "Extracted", "Job", "extract"]

# Threads wait for the GIL long before a GPU is busy, but processes take a second to start.
FRAMES_WORTH_PROCESSES = 2000
_TASK_FRAMES = 64
_GROUP_BYTES = 2**24  # of the files that a thread takes at once
_GPU_BATCHES_AHEAD = 12  # enough to go on with while the cache is written


@dataclass(frozen=True)
class Job:
    source: Source
    frames: pl.DataFrame
    featurizer: Featurizer
    compute: Compute
    copies: Copies | None = None
    # Copies made before the night filter has run are a forecast, and skip what looks like night.
    is_forecast: bool = False
    # Keys whose results are cached: a renamed or touched file is read but not decoded.
    cached_features: Keys = frozenset()
    cached_copies: Keys = frozenset()


def extract(job: Job, advance: Callable[[int], None]) -> Iterator[list[Extracted]]:
    """Yield results in parts of half a shard, which leaves the other half for work under way."""
    engine = Engine(job.featurizer, job.compute)
    copies_night = not (job.is_forecast and job.source.night == "drop")
    cropper = Cropper(
        job.featurizer.views, job.copies, copies_night, job.cached_features, job.cached_copies
    )
    run = _extract_on_gpu if engine.on_gpu else _extract_on_cpu
    done: list[Extracted] = []
    for results in run(job, cropper, engine):
        done += results
        advance(len(results))
        if len(done) + len(results) > job.compute.shard_frames // 2:
            yield done
            done = []
    yield done


def _extract_on_cpu(job: Job, cropper: Cropper, engine: Engine) -> Iterator[list[Extracted]]:
    """Each thread takes its frames all the way from bytes to Gram vectors."""
    return _on_cores(job, lambda payloads: _add_grams(engine, cropper.crop(payloads)))


def _on_cores(
    job: Job, work: Callable[[list[Payload]], list[Extracted]]
) -> Iterator[list[Extracted]]:
    """The work's results for groups of frames, small enough to fit in memory and use every core."""
    threads = job.compute.thread_count
    under_way = job.compute.shard_frames // 2
    fitting = max(2, _GROUP_BYTES // (job.frames.select(pl.max("size")).item() or 1))
    shared_out = max(1, min(under_way, len(job.frames)) // (4 * threads))
    size = min(FRAMES_AT_ONCE, fitting, shared_out)
    groups = batched(read_frames(job.source, job.frames), size)
    return map_on_cores(work, groups, threads, min(2 * threads, under_way // size))


def _extract_on_gpu(job: Job, cropper: Cropper, engine: Engine) -> Iterator[list[Extracted]]:
    """All cores read and crop, and a few threads feed the GPU."""
    has_jpegs = job.frames["frame"].str.contains(r"(?i)\.jpe?g$").any()
    if has_jpegs and job.copies is None:
        cropper = replace(cropper, gpu_decodes_jpegs=decodes_jpegs(engine.device))
    versions = 1 + (job.copies.count if job.copies else 0)
    batches = batched(_crop_on_all_cores(job, cropper), max(1, engine.batch_frames // versions))
    add_grams = partial(_add_grams, engine)
    return map_ahead(add_grams, batches, threads=GPU_STREAMS, ahead=_GPU_BATCHES_AHEAD)


def _crop_on_all_cores(job: Job, cropper: Cropper) -> Iterator[Extracted]:
    cores = job.compute.thread_count
    may_have_children = not current_process().daemon
    is_large = len(job.frames) >= FRAMES_WORTH_PROCESSES
    if cores > 1 and may_have_children and is_large and job.copies is None:
        shards = shard_frames(job.frames, _TASK_FRAMES)
        # A video or a compressed tar cannot be split, and all its crops might not fit in memory.
        if max(map(len, shards)) <= 2 * _TASK_FRAMES:
            task = partial(cropper.read_and_crop, job.source)
            return chain.from_iterable(map_in_processes(task, shards, processes=cores))
    return chain.from_iterable(_on_cores(job, cropper.crop))


def _add_grams(engine: Engine, results: list[Extracted]) -> list[Extracted]:
    """Replace the results' crops with their Gram vectors."""
    if cut := [pair for result in results for pair in result.crops]:
        rows, crops = zip(*cut, strict=True)
        _share_out(engine(np.concatenate(crops)), rows, [len(one) for one in crops])
    if encoded := [pair for result in results for pair in result.jpegs]:
        rows, jpegs = zip(*encoded, strict=True)
        _share_out(engine.from_jpegs(jpegs), rows, [len(jpeg.corners) for jpeg in jpegs])
    for result in results:
        result.crops.clear()
        result.jpegs.clear()
    return results


def _share_out(grams: np.ndarray, rows: tuple[Row, ...], counts: list[int]) -> None:
    start = 0
    for row, count in zip(rows, counts, strict=True):
        row["grams"] = grams[start : start + count].tobytes()
        start += count
