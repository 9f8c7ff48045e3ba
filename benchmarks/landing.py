"""A batch lands beside the running UI and daemon."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from benchmarks.extraction import extraction_rate
from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result
from sedd_ops.workspace.home import LOOPBACK

FRAMES = 500


def land_batch(bench: Bench, root: Path) -> Iterator[Result]:
    batch = write_distinct(bench.scratch / "landed", bench.kinds["BDD100K JPEG"], FRAMES)
    extraction = FRAMES / extraction_rate(batch, FRAMES)
    (batch / "_SUCCESS").touch()
    pages = {page: page.stat().st_ino for page in root.glob("reports/datasets/*.html")}
    stamps = set(root.glob(".sedd/cache/*/checksums/*"))
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "pipelines", "ui", "-w", str(root), "--port", str(port)]
    ui = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        _wait_for((root / ".sedd/locks/inbox.lock").exists)
        time.sleep(25)  # until the servers have finished starting
        batch.rename(root / "inbox" / batch.name)
        seen = _wait_for((root / ".sedd/inbox/landed.json").exists)
        shown = _wait_for(lambda: b"landed.html" in (root / "reports/index.html").read_bytes())
    finally:
        ui.send_signal(signal.SIGINT)
        ui.wait()
    extra = shown - seen - extraction
    found = f"{shown - seen:.0f} s after the sensor saw it: its extraction plus {extra:.0f} s"
    yield Result("A landed batch of 500 on that benchmark", found, "plus 30 s", extra <= 30)
    # Each file that is read leaves one row that ties its stamp to its checksum.
    read = sum(
        len(pl.read_parquet(f)) for f in set(root.glob(".sedd/cache/*/checksums/*")) - stamps
    )
    rebuilt = sum(page.stat().st_ino != inode for page, inode in pages.items())
    found = f"{read - FRAMES} and {rebuilt}"
    yield Result("Old frames read, and old pages rebuilt", found, "none", found == "0 and 0")


def _wait_for(condition: Callable[[], bool]) -> float:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the batch was not scored")
        time.sleep(0.2)
    return time.monotonic()
