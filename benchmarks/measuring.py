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
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        outcome = {True: "yes", False: "**no**", None: ""}[self.met]
        return f"| {self.measure} | {self.found} | {self.target} | {outcome} |"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def python(*arguments: object, **environment: object) -> tuple[float, float]:
    """Run a process of its own; return its seconds and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    assert process.stderr
    messages = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(messages)
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def sedd(*arguments: object, **environment: object) -> float:
    return python("-m", "pipelines", *arguments, **environment)[0]
