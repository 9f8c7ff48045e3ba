"""A batch lands beside the running UI and daemon."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from benchmarks.extraction import extraction_rate
from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result
from pipelines.instance import open_instance
from sedd_ops.workspace.home import LOOPBACK, Home

FRAMES = 500
_STAMPS = ".sedd/cache/*/checksums/*.parquet"  # each file that is read leaves a row here


def land_batch(bench: Bench, root: Path) -> Iterator[Result]:
    batch = write_distinct(bench.scratch / "landed", bench.kinds["BDD100K JPEG"], FRAMES)
    extraction = FRAMES / extraction_rate(batch, FRAMES)
    (batch / "_SUCCESS").touch()
    pages = {page: page.stat().st_ino for page in root.glob("reports/datasets/*.html")}
    stamps = set(root.glob(_STAMPS))
    with open_instance(Home(root)) as instance, _running_ui(root):
        _wait_for(instance.all_instigator_state)
        time.sleep(10)  # until the servers have finished starting
        batch.rename(root / "inbox" / batch.name)
        shown = _wait_for(lambda: b"landed.html" in (root / "reports/index.html").read_bytes())
        (run,) = instance.get_run_records(limit=1)
        _wait_for(lambda: instance.get_runs(limit=1)[0].is_finished)
    taken = shown - run.create_timestamp.timestamp()
    yield Result(
        f"A landed batch of {FRAMES}, from the sensor's request to the benchmark page",
        f"{taken:.1f} s: its extraction plus {taken - extraction:.1f} s",
    )
    read = sum(len(pl.read_parquet(file)) for file in set(root.glob(_STAMPS)) - stamps)
    rebuilt = sum(page.stat().st_ino != inode for page, inode in pages.items())
    yield Result("Old frames read, and old pages rebuilt", f"{read - FRAMES} and {rebuilt}")


@contextmanager
def _running_ui(root: Path) -> Iterator[None]:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "pipelines", "ui", "-w", str(root), "--port", str(port)]
    ui = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield
    finally:
        ui.terminate()
        ui.wait()


def _wait_for(condition: Callable[[], object]) -> float:
    """The time at which the condition first holds."""
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the batch was not scored")
        time.sleep(0.1)
    return time.time()
