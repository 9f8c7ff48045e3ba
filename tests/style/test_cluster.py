import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

import sedd_ops
from sedd_ops import SeddError, Source
from sedd_ops.datasets.listing import list_frames
from sedd_ops.style import cluster
from sedd_ops.style.compute import Compute
from sedd_ops.style.extraction import Job
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.weights import load_trunk_weights


@pytest.fixture
def address():
    """That of a scheduler without workers."""
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **loopback) as scheduler:
        yield scheduler.scheduler_address


@pytest.fixture
def job(address, footage):
    source = Source(location=str(footage / "textured"))
    compute = Compute(dask_scheduler=address, shard_frames=4)
    return Job(
        source, list_frames(source).frames, default_featurizer(load_trunk_weights()), compute
    )


@contextmanager
def worker(address, code):
    """A worker that imports SEDD from the folder `code`."""
    options = "--host 127.0.0.1 --no-dashboard --no-nanny --nthreads 1"
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, *options.split()]
    process = subprocess.Popen(command, cwd=code, env=os.environ | {"PYTHONPATH": str(code)})
    try:
        yield
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def other_version(tmp_path):
    """A copy of the package whose vectors differ."""
    shutil.copytree(Path(sedd_ops.__file__).parent, tmp_path / "sedd_ops")
    with (tmp_path / "sedd_ops/style/gram.py").open("a") as file:
        file.write("EIGENVALUE_FLOOR = 1e-3\n")
    return tmp_path


def test_a_cluster_that_starts_from_no_workers_does_the_work(address, job):
    with worker(address, Path(sedd_ops.__file__).parents[1]):
        parts = list(cluster.extract_on_cluster(job, lambda _: None))
    assert sorted(result.frame for part in parts for result in part) == sorted(job.frames["frame"])


def test_a_worker_of_another_version_that_joins_later_gives_no_result(address, job, other_version):
    with worker(address, other_version), pytest.raises(SeddError, match="same version"):
        next(cluster.extract_on_cluster(job, lambda _: None))


def test_a_worker_too_old_to_tell_its_version_is_named(address, job, other_version):
    (other_version / "sedd_ops/style/cluster.py").write_text("")
    with worker(address, other_version), Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=60)
        with pytest.raises(SeddError, match=r"worker tcp://127\.0\.0\.1:\d+ does not run this"):
            next(cluster.extract_on_cluster(job, lambda _: None))


def test_a_cluster_that_stays_without_workers_is_an_error(job, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0)
    with pytest.raises(SeddError, match="has had no worker"):
        next(cluster.extract_on_cluster(job, lambda _: None))
