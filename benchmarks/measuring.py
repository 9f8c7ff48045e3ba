"""Clocks, and the rows that benchmarks yield."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    frames: Path
    kinds: dict[str, list[bytes]]
    scratch: Path

    @property
    def mixed(self) -> list[bytes]:
        """KITTI, BDD100K and CARLA in turn."""
        return [one for three in zip(*list(self.kinds.values())[:3], strict=False) for one in three]


@dataclass(frozen=True)
class Result:
    measure: str
    found: str

    def __str__(self) -> str:
        return f"| {self.measure} | {self.found} |"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


# A child's peak memory starts at its parent's size, so a small process stands between.
_GO_BETWEEN = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(*arguments: object, **environment: object) -> tuple[float, float]:
    """Run a process of its own; return its seconds and its peak memory in GB."""
    done = subprocess.run(
        [sys.executable, "-c", _GO_BETWEEN, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    taken, kibibytes = map(float, done.stdout.split())
    return taken, kibibytes * 1024 / 1e9


def sedd(*arguments: object, **environment: object) -> float:
    return python("-m", "pipelines", *arguments, **environment)[0]
