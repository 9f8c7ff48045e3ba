"""Extraction on a Dask cluster: the same function, one shard per task."""

import logging
import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import code_version
from sedd_ops.datasets.reading import shard_frames
from sedd_ops.style.extraction import Extracted, Job, extract

if TYPE_CHECKING:
    from distributed import Client, Future

log = logging.getLogger(__name__)

CONNECT_SECONDS = 30
WORKER_SECONDS = 900  # how long a cluster may be without workers: time enough to start a machine
_POLL_SECONDS = 1
_FEWEST_TASKS = 4  # a cluster that scales from zero starts workers only for tasks that wait


def extract_on_cluster(job: Job, advance: Callable[[int], None]) -> Iterator[list[Extracted]]:
    """Yield each shard as it finishes. Dask runs a lost worker's shard again elsewhere."""
    with _connect(job.compute.dask_scheduler) as client:
        _require_same_code(client)
        for future in _run_shards(client, job):
            if future.status == "error":
                _require_same_code(client)  # a worker that joined since may be the cause
            results = future.result()
            yield results
            advance(len(results))


def _connect(address: str | None) -> "Client":
    try:
        from distributed import Client
    except ImportError as error:
        raise SeddError(
            "dask_scheduler is set but Dask is not installed: install this package's `dask` extra."
        ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SeddError(
            f"No Dask scheduler answers at {address}: start the cluster or remove dask_scheduler."
        ) from error


def _run_shards(client: "Client", job: Job) -> Iterator["Future"]:
    """Yield finished tasks, keeping two under way per thread that the cluster has at the time.

    More would only leave their results waiting in the workers' memory.
    """
    # Dask already runs one task per core.
    compute = job.compute.model_copy(update={"threads": job.compute.threads or 1})
    shards = shard_frames(job.frames, compute.shard_frames)
    unsent = (replace(job, frames=frames, compute=compute) for frames in shards)
    running: set[Future] = set()
    finished: SimpleQueue[Future] = SimpleQueue()
    remaining, last_worker_seen = len(shards), time.monotonic()
    if not client.nthreads():
        log.info("Waiting for the first worker of %s.", compute.dask_scheduler)
    while remaining:
        threads = sum(client.nthreads().values())
        if threads:
            last_worker_seen = time.monotonic()
        elif time.monotonic() - last_worker_seen > WORKER_SECONDS:
            raise SeddError(
                f"{compute.dask_scheduler} has had no worker for {WORKER_SECONDS / 60:.0f} "
                "minutes: start one or remove dask_scheduler."
            )
        wanted = max(2 * threads, _FEWEST_TASKS)
        for shard in islice(unsent, max(wanted - len(running), 0)):
            future = client.submit(_extract_shard, pickle.dumps(shard), code_version(), pure=False)
            future.add_done_callback(finished.put)
            running.add(future)
        try:
            future = finished.get(timeout=_POLL_SECONDS)
        except Empty:
            continue
        running.remove(future)
        remaining -= 1
        yield future


def _extract_shard(pickled_job: bytes, version: str) -> list[Extracted]:
    """Run on a worker. The job stays pickled until the worker is known to understand it."""
    if version != code_version():
        raise _other_version("A Dask worker")
    return [
        result for part in extract(pickle.loads(pickled_job), lambda _: None) for result in part
    ]


def _require_same_code(client: "Client") -> None:
    # A worker without this function answers with an error. One that is leaving gives no answer.
    for worker, answer in client.run(code_version, on_error="return").items():
        if answer != code_version() and not isinstance(answer, OSError):
            raise _other_version(f"The Dask worker {worker}")


def _other_version(worker: str) -> SeddError:
    return SeddError(
        f"{worker} does not run this version of SEDD, so its results could differ: "
        "install the same version on every worker and restart them."
    )
