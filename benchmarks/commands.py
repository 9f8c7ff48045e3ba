"""Whole processes: the command, the Python API and Dagster."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.fid import write_weights
from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result, python, sedd
from sedd_ops import Workspace


def start_up(bench: Bench) -> Iterator[Result]:
    yield Result("`sedd --help`", f"{min(sedd('--help') for _ in range(3)):.2f} s")
    torch = min(python("-c", "import torch")[0] for _ in range(3))
    sets = _two_sets(bench, 50)
    own = min(sedd("compare", *sets, SEDD_CACHE=bench.scratch / f"cache-{n}") for n in range(3))
    found = f"{own:.1f} s, of which importing torch takes {torch:.1f} s"
    yield Result("`sedd compare`, 2 x 50 mixed frames", found)


def compare(bench: Bench) -> Iterator[Result]:
    sets = _two_sets(bench, 700)
    command = ["compare", *sets, "--night", "keep", "--device", "cpu"]
    caches = [bench.scratch / f"cache-{run}" for run in range(2)]
    cold = min(sedd(*command, SEDD_CACHE=cache) for cache in caches)
    weights = write_weights(bench.scratch / "inception.pth")
    fid = python("-m", "benchmarks.fid", weights, *sets)[0]
    yield Result("`sedd compare`, 2 x 700 mixed frames", f"{cold:.1f} s: {fid / cold:.1f}x FID")
    pages = ["--out", bench.scratch / "out"]
    # The first pages run the trunk over the frames that they show large.
    reruns = {"": [], ", with its pages": pages, ", with its pages a second time": pages}
    for name, options in reruns.items():
        warm = min(sedd(*command, *options, SEDD_CACHE=cache) for cache in caches)
        found = f"{warm:.1f} s: {warm / cold:.0%} of the cold time"
        yield Result(f"The same from the cache{name}", found)
    yield Result("`sedd inspect`, 700 mixed frames", f"{sedd('inspect', sets[0]):.1f} s")


def nightly(bench: Bench) -> Iterator[Result]:
    from benchmarks.landing import land_batch

    workspace = _jpeg_workspace(bench, datasets=20)
    cold, again = (sedd("refresh", "-w", workspace) for _ in range(2))
    yield Result("`sedd refresh`, cold, 20 datasets of 500 JPEGs", f"{cold:.0f} s")
    found = f"{again:.1f} s: {again / cold:.1%} of the cold time"
    yield Result("The same with nothing changed", found)
    yield from land_batch(bench, workspace)


def sample_workspace(bench: Bench) -> Iterator[Result]:
    """On the public frames as they are."""
    root = bench.scratch / "workspace"
    workspace = Workspace(root)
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
    yield Result("`sedd diagnose`", f"{diagnosis:.0f} s")
    yield Result(
        "`sedd validate --no-paper`", f"{sedd('validate', '--no-paper', '-w', root):.0f} s"
    )


def _two_sets(bench: Bench, count: int) -> list[Path]:
    return [write_distinct(bench.scratch / name, bench.mixed, count) for name in ("real", "new")]


def _jpeg_workspace(bench: Bench, datasets: int) -> Path:
    root = bench.scratch / "workspace"
    workspace = Workspace(root)
    for number in range(datasets):
        folder = write_distinct(bench.scratch / f"set-{number}", bench.kinds["BDD100K JPEG"], 500)
        workspace.add(folder.name, folder, role="candidate" if number else "reference")
    return root
