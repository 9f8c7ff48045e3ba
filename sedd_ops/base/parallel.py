"""Working through a stream in batches, threads and processes, without reading far ahead."""

import math
import os
import pickle
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Without these, each library starts a thread per core of the whole machine.
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "POLARS_MAX_THREADS",
)
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])  # versions 2 and 1
_IDLE_SECONDS = 30  # after which a worker process ends


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's CPU quota."""
    cores = _visible_cores()
    for names in _QUOTA_FILES:
        # An unlimited quota reads "max" or -1.
        with suppress(OSError, ValueError):
            words = " ".join((_CGROUP / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_library_threads(threads: int | None = None) -> None:
    """Keep the numerical libraries to `threads`, or to the CPU quota. Call it before they load."""
    threads = threads or usable_cores()
    if threads < _visible_cores():
        for name in _THREAD_COUNTS:
            os.environ.setdefault(name, str(threads))


@cache
def keep_freed_memory() -> None:
    """Make glibc reuse freed blocks of up to 30 MB instead of returning them to the system.

    It raises that limit to the largest block that it has seen freed. At its default, faulting the
    same pages in again for each frame and layer costs a quarter of the time.
    """
    block = bytes(30 * 2**20)
    del block


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int,
    ahead: int,
    initializer: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """Results in order, with at most `ahead` items begun and not yet handed over."""
    running: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads, initializer=initializer)
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], *, processes: int
) -> Iterator[Result]:
    """Like `map_ahead`, for picklable work that holds the GIL or outruns it."""
    pool = _process_pool(processes, Path.cwd(), frozenset(os.environ.items()))
    with tempfile.TemporaryDirectory(prefix="sedd-") as folder:

        def call(item: Item) -> Result:
            # Through a file, because the pool's one pipe is too narrow for every core's results.
            file = Path(folder, uuid.uuid4().hex)
            pool.submit(_save_result, function, item, file).result()
            content = file.read_bytes()
            file.unlink()
            return pickle.loads(content)

        try:
            yield from map_ahead(call, items, threads=2 * processes, ahead=2 * processes)
        except BrokenExecutor:
            _process_pool.cache_clear()
            raise


@lru_cache(maxsize=1)
def _process_pool(processes: int, _folder: Path, _environment: object) -> Executor:
    """Workers that serve the next dataset too, unless what they inherited has changed.

    They are loky's, because the standard library's would run the user's script again.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = dict.fromkeys(_THREAD_COUNTS, "1")
    return ProcessPoolExecutor(processes, timeout=_IDLE_SECONDS, env=one_thread)


def _save_result(function: Callable[[Item], object], item: Item, file: Path) -> None:
    with file.open("wb") as saved:
        pickle.dump(function(item), saved, pickle.HIGHEST_PROTOCOL)
