"""Whole processes: the command, the Python API and Dagster."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fid import write_weights
from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result, python, sedd
from sedd_ops import Workspace

_API_REFRESH = "import sys, sedd_ops; sedd_ops.Workspace(sys.argv[1]).refresh()"


def start_up(bench: Bench) -> Iterator[Result]:
    helping = min(sedd("--help") for _ in range(3))
    yield Result("`sedd --help`", f"{helping:.2f} s", "under 0.5 s", helping < 0.5)
    torch = min(python("-c", "import torch")[0] for _ in range(3))
    sets = _two_sets(bench, 50)
    own = min(sedd("compare", *sets, SEDD_CACHE=bench.scratch / f"cache-{n}") for n in range(3))
    found = f"{own:.1f} s: importing torch plus {own - torch:.1f} s"
    yield Result("`sedd compare`, 2 x 50 frames", found, "plus 4 s", own - torch <= 4)


def compare(bench: Bench) -> Iterator[Result]:
    sets, cache = _two_sets(bench, 1000), bench.scratch / "cache"
    own = sedd("compare", *sets, "--night", "keep", SEDD_CACHE=cache)
    fid = python("-m", "benchmarks.fid", write_weights(bench.scratch / "inception.pth"), *sets)[0]
    found = f"{own:.0f} s: {fid / own:.1f}x FID"
    yield Result("`sedd compare`, 2 x 1,000 mixed frames", found, "7x FID", fid >= 7 * own)
    pages = sedd("compare", *sets, "--night", "keep", "--out", cache / "out", SEDD_CACHE=cache)
    yield Result("The same from the cache, with its three pages", f"{pages:.0f} s")
    yield Result("`sedd inspect`, 1,000 mixed frames", f"{sedd('inspect', sets[0]):.1f} s")


def refresh(bench: Bench) -> Iterator[Result]:
    workspace = _jpeg_workspace(bench, datasets=5)
    twin = shutil.copytree(workspace, bench.scratch / "twin")
    own, api = sedd("refresh", "-w", workspace), python("-c", _API_REFRESH, twin)[0]
    found = f"{own:.0f} s: {own / api:.2f}x the Python API"
    yield Result("`sedd refresh`, cold, 5,000 frames", found, "at most 1.2x", own <= 1.2 * api)


def nightly(bench: Bench) -> Iterator[Result]:
    from benchmarks.landing import land_batch

    workspace = _jpeg_workspace(bench, datasets=20)
    cold, again = (sedd("refresh", "-w", workspace) for _ in range(2))
    yield Result("`sedd refresh`, cold, 20,000 frames in 20 datasets", f"{cold:.0f} s")
    found = f"{again:.1f} s: {again / cold:.1%} of the cold time"
    yield Result("The same with nothing changed", found, "under 5%", again < 0.05 * cold)
    yield from land_batch(bench, workspace)


def sample_workspace(bench: Bench) -> Iterator[Result]:
    """On the public frames as they are."""
    workspace = Workspace(root := bench.scratch / "workspace")
    for path, role, origin in [
        ("real/kitti", "reference", "real"),
        ("real/bdd100k", "reference", "real"),
        ("synthetic/carla", "training", "synthetic"),
        ("synthetic/synthia", "training", "synthetic"),
        ("synthetic/vkitti2", "candidate", "synthetic"),
        ("real/driveai", "candidate", "real"),
    ]:
        workspace.add(Path(path).name, bench.frames / path, role=role, origin=origin)
    first = sedd("refresh", "-w", root)
    yield Result("First refresh of 537 public frames, with training", f"{first:.0f} s")
    with (root / "sedd.toml").open("a") as settings:
        settings.write("\n[training]\nseed = 1\n")
    yield Result("Training again, and all six pages", f"{sedd('refresh', '-w', root):.0f} s")
    diagnosis = sedd("diagnose", "vkitti2", "-w", root)
    yield Result("`sedd diagnose`", f"{diagnosis:.0f} s", "under 120 s", diagnosis < 120)
    yield Result(
        "`sedd validate --no-paper`", f"{sedd('validate', '--no-paper', '-w', root):.0f} s"
    )


def _two_sets(bench: Bench, count: int) -> list[Path]:
    return [write_distinct(bench.scratch / name, bench.mixed, count) for name in ("real", "new")]


def _jpeg_workspace(bench: Bench, datasets: int) -> Path:
    workspace = Workspace(bench.scratch / "workspace")
    for number in range(datasets):
        folder = write_distinct(bench.scratch / f"set-{number}", bench.kinds["BDD100K JPEG"], 1000)
        workspace.add(folder.name, folder, role="candidate" if number else "reference")
    return workspace.home.root
