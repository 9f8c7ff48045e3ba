"""What a landing costs after many others: `python -m benchmarks.past FRAMES FOLDER`.

Two workspaces are grown in FOLDER, which takes a quarter of an hour. A second run reuses them.
"""

import argparse
import resource
import statistics
from pathlib import Path

from benchmarks.frames import read_kinds, write_distinct
from benchmarks.measuring import Result, sedd
from sedd_ops import Workspace

PASTS = (10, 1000)
SERIES = 4
PAST_FRAMES, LANDED_FRAMES = 10, 50
TRIALS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="the folder of public frames")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    renders = read_kinds(arguments.frames)["CARLA PNG"]
    roots = [arguments.folder / str(batches) for batches in PASTS]
    for root, batches in zip(roots, PASTS, strict=True):
        _grow(root, batches, arguments.frames / "real/kitti", renders)

    for measure, is_named in {"as the sensor runs it": True, "by `sedd refresh`": False}.items():
        trials = [[_land(root, renders, is_named) for root in roots] for _ in range(TRIALS)]
        few, many = (statistics.median(seconds) for seconds in zip(*trials, strict=True))
        found = f"{few:.1f} s after {PASTS[0]}, {many:.1f} s after {PASTS[1]:,}: {many / few:.2f}x"
        print(Result(f"CPU time of a landing of {LANDED_FRAMES} frames, {measure}", found))
    before = _database_bytes(roots[-1])
    found = f"{_cpu_seconds('refresh', '-w', roots[-1]):.1f} s of CPU"
    found += f", and {_database_bytes(roots[-1]) - before:,} bytes added to the databases"
    print(Result(f"An unchanged refresh after {PASTS[1]:,} batches", found))


def _grow(root: Path, batches: int, real: Path, renders: list[bytes]) -> None:
    if not root.exists():
        Workspace(root).add("fleet", real, role="reference")
        with (root / "sedd.toml").open("a") as settings:
            settings.write("\n[gate]\nrolling = true\n")
        for number in range(batches):
            _write_batch(
                root, f"sim{chr(ord('a') + number % SERIES)}-{number}", renders, PAST_FRAMES
            )
    sedd("refresh", "-w", root)


def _land(root: Path, renders: list[bytes], is_named: bool) -> float:
    name = f"landed-{len(list(root.glob('inbox/*')))}"
    _write_batch(root, name, renders, LANDED_FRAMES)
    return _cpu_seconds("refresh", *([name] if is_named else []), "-w", root)


def _write_batch(root: Path, name: str, renders: list[bytes], frames: int) -> None:
    (write_distinct(root / "inbox" / name, renders, frames) / "_SUCCESS").touch()


def _cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    sedd(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _database_bytes(root: Path) -> int:
    return sum(path.stat().st_size for path in root.glob(".sedd/**/*.db"))


if __name__ == "__main__":
    main()
