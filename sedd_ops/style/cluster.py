"""Extraction on a Dask cluster: the same function, one shard a task."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.reading import shard_frames
from sedd_ops.style.extraction import Extracted, Job, extract
from sedd_ops.style.views import view_seed

CONNECT_SECONDS = 30


def extract_on_cluster(job: Job, advance: Callable[[int], None]) -> Iterator[list[Extracted]]:
    """Yield each shard as it finishes. Dask runs a lost worker's shard again elsewhere."""
    address = job.compute.dask_scheduler
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise SeddError(
            "dask_scheduler is set but Dask is not installed: install this package's `dask` extra."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise SeddError(
            f"No Dask worker answers through {address}: start the cluster or remove dask_scheduler."
        ) from error
    with client:
        shards = _shards(job)
        running = as_completed(loop=client.loop)
        # Results wait in the workers' memory until they are fetched, so few are asked for at once.
        for _ in range(2 * sum(client.nthreads().values())):
            if shard := next(shards, None):
                running.add(client.submit(_extract_shard, shard, pure=False))
        for future in running:
            results = future.result()
            yield results
            advance(len(results))
            if shard := next(shards, None):
                running.add(client.submit(_extract_shard, shard, pure=False))


def _shards(job: Job) -> Iterator[Job]:
    cached_by_seed: dict[int, list[str]] = {}
    for key in job.cached_features:
        cached_by_seed.setdefault(int(key.rpartition("-")[2], 16), []).append(key)
    # Dask already runs one task a core.
    compute = job.compute.model_copy(update={"threads": job.compute.threads or 1})
    for frames in shard_frames(job.frames, compute.shard_frames):
        cached = [
            key for name in frames["frame"] for key in cached_by_seed.get(view_seed(name), [])
        ]
        yield replace(job, frames=frames, compute=compute, cached_features=frozenset(cached))


def _extract_shard(job: Job) -> list[Extracted]:
    return [result for part in extract(job, lambda _: None) for result in part]
