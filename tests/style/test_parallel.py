import os
from concurrent.futures import BrokenExecutor
from unittest import mock

import pytest

from sedd_ops.base import parallel


@pytest.fixture
def container(tmp_path, monkeypatch):
    """A machine of 64 cores, with these files in its control group."""

    def write(files):
        (tmp_path / "cpu").mkdir()
        for name, text in files.items():
            (tmp_path / name).write_text(text + "\n")

    monkeypatch.setattr(parallel, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "10000 100000"}, 1),
        ({"cpu.max": "12800000 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_bounds_the_cores(container, files, cores):
    container(files)
    assert parallel.usable_cores() == cores


def test_libraries_are_held_to_the_quota_unless_the_user_has_said_otherwise(container):
    container({"cpu.max": "200000 100000"})
    with mock.patch.dict(os.environ, {"POLARS_MAX_THREADS": "5"}, clear=True):
        parallel.limit_library_threads()
        assert (os.environ["OMP_NUM_THREADS"], os.environ["POLARS_MAX_THREADS"]) == ("2", "5")


def test_processes_keep_the_order_and_follow_the_environment(monkeypatch):
    for value in ("first", "second"):
        monkeypatch.setenv("SEDD_PROBE", value)
        found = parallel.map_in_processes(os.getenv, ["SEDD_PROBE", "SEDD_UNSET"] * 5, processes=2)
        assert list(found) == [value, None] * 5


def test_a_dead_process_fails_one_call_and_not_the_next():
    with pytest.raises(BrokenExecutor):
        list(parallel.map_in_processes(os._exit, [1], processes=1))
    assert list(parallel.map_in_processes(abs, [-1], processes=1)) == [1]
