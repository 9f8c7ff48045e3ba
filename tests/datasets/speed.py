"""The speeds in docs/datasets.md. Not part of the suite: `pytest -s tests/datasets/speed.py`."""

import io
import subprocess
import sys
import time
import zipfile
from collections import deque
from functools import partial

import numpy as np
import pytest
from PIL import Image

from sedd_ops.datasets import decoding
from sedd_ops.datasets.reading import read_frames
from sedd_ops.datasets.source import Source
from sedd_ops.datasets.survey import survey
from tests.datasets.trees import listed, pack

SETS = ["real/kitti", "synthetic/carla", "real/bdd100k"]
LISTING = """
import sys, time
from sedd_ops.datasets.listing import Source, list_frames
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before, start = peak(), time.process_time()
rows = list_frames(Source(location=sys.argv[1])).frames.height
print(rows, time.process_time() - start, (peak() - before) / 1024)
"""


def read(location, frames):
    contents = [payload.content for payload in read_frames(Source(location=str(location)), frames)]
    assert len(contents) == frames.height
    assert all(contents)
    return contents


def cpu_ms(work, count):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return round(1000 * min(once() for _ in range(3)) / count, 2)


@pytest.mark.parametrize("name", SETS)
def test_decoding(frames, name, monkeypatch):
    files = read(frames / name, listed(frames / name, max_frames=30).frames)

    def cost(step, inputs=files):
        return cpu_ms(lambda: deque(map(step, inputs), maxlen=0), len(inputs))

    costs = {"pillow": cost(lambda file: np.asarray(Image.open(io.BytesIO(file)).convert("RGB")))}
    for title, few in (("few cores", True), ("many cores", False)):
        monkeypatch.setattr(decoding, "_FEW_CORES", few)
        costs[title] = cost(decoding.decode)
    costs["survey"] = cost(survey, [decoding.decode(file).pixels for file in files])
    print(f"\n{name}, CPU ms a frame: {costs}")


@pytest.mark.parametrize("name", SETS)
def test_containers(frames, name, tmp_path):
    folder = frames / name
    with zipfile.ZipFile(tmp_path / "stored.zip", "w") as stored:
        for file in folder.rglob("*"):
            stored.write(file, file.relative_to(folder))
    archives = [pack(folder, kind, to=tmp_path / "packed") for kind in ("tar", "zip", "gztar")]
    costs = {}
    for location in (folder, tmp_path / "stored.zip", *archives):
        rows = listed(location).frames
        costs[location.name] = cpu_ms(partial(read, location, rows), rows.height)
    print(f"\nCPU ms to read a frame: {costs}")


def test_s3_with_latency(frames, s3, relay):
    url = s3.upload(frames / "real/bdd100k")
    rows = listed(url).frames
    relay.remembers = True  # so that the server's own work is not measured
    read(url, rows)
    relay.meddle = lambda _: time.sleep(0.03)
    start = time.perf_counter()
    read(url, rows)
    print(f"\nS3 at 30 ms a request: {rows.height / (time.perf_counter() - start):.0f} frames/s")


@pytest.mark.parametrize("count", [20_000, 300_000])
def test_listing(tmp_path, count):
    for number in range(count):
        folder = tmp_path / f"town{number // 5000}/route{number // 500}/rgb"
        if number % 500 == 0:
            folder.mkdir(parents=True)
        (folder / f"frame_{number:06}.png").touch()
    output = subprocess.check_output([sys.executable, "-c", LISTING, tmp_path])
    rows, seconds, mebibytes = map(float, output.split())
    assert rows == count
    print(f"\nListing {count} files: {seconds:.2f} CPU s, {mebibytes:.0f} MiB at the peak")
