import json
import multiprocessing
import shutil
import signal

import dagster as dg
import numpy as np
import polars as pl
import pytest

from pipelines.instance import open_instance
from sedd_ops import Workspace
from tests.footage import append_settings, write_photographs, write_renders
from tests.pipelines import killing

KILLS = 20
SHARD_FRAMES = 4


def run(root, fatal_step=None):
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload([killing.__name__])
    process = forks.Process(target=killing.refresh, args=(root, fatal_step))
    process.start()
    process.join()
    return process.exitcode


def outcome(root):
    return json.loads((root / "outcome.json").read_text()), (root / "decoded.log").stat().st_size


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    workspace = Workspace(folder / "workspace")
    real = write_photographs(folder / "real", frames=2, seed=0)
    workspace.add("real", real, role="reference", night="keep")
    workspace.add("batch", write_renders(folder / "batch", routes=range(4)))
    append_settings(workspace, f"[compute]\nshard_frames = {SHARD_FRAMES}")
    assert run(workspace.home.root) == 0
    return workspace.home.root


@pytest.mark.parametrize("kill", range(KILLS))
def test_the_run_after_a_kill_gives_the_undisturbed_scores(undisturbed, tmp_path, kill):
    expected, frames = outcome(undisturbed)
    shutil.copy(undisturbed / "sedd.toml", tmp_path)
    fatal_step = int(
        (kill + np.random.default_rng(kill).random()) / KILLS * expected["steps"] * 0.99
    )
    assert run(tmp_path, fatal_step) == -signal.SIGKILL
    for table in tmp_path.glob("embeddings/*.parquet"):
        assert pl.read_parquet(table)["model_version"].n_unique() == 1

    assert run(tmp_path) == 0
    found, decoded = outcome(tmp_path)
    assert found["version"] == expected["version"]
    assert found["scores"] == {k: pytest.approx(v, abs=1e-4) for k, v in expected["scores"].items()}
    assert frames <= decoded <= frames + SHARD_FRAMES
    with open_instance(Workspace(tmp_path).home) as instance:
        assert all(one.is_finished for one in instance.get_runs())
        assert instance.get_materialized_partitions(dg.AssetKey("gap_report")) == {"real", "batch"}
        assert instance.get_latest_materialization_event(dg.AssetKey("benchmark"))
