import errno
import os
import shutil
import subprocess

import pyarrow.parquet as pq
import pytest

from sedd_ops import Workspace
from sedd_ops.style import cropping
from sedd_ops.style.model import StyleModel
from tests.footage import FLAT, append_settings, assert_same_scores, scores, write_renders
from tests.processes import SEDD
from tests.stored import embeddings_of, history_of, mlflow_of


def test_a_moved_workspace_keeps_its_scores_and_its_models(workspace, tmp_path):
    workspace.add("inside", write_renders(workspace.home.root / "data"))
    expected = scores(workspace.refresh())
    moved = Workspace(workspace.home.root.rename(tmp_path / "moved 100% ü"))
    shutil.rmtree(moved.home.state / "models")
    assert_same_scores(results := moved.refresh(), expected)
    assert (results.decoded_frames, results.model_version) == (0, "1")
    source = mlflow_of(moved).get_model_version("sedd-style", "1").source
    assert source.startswith(moved.home.root.as_uri())
    assert isinstance(moved.model(), StyleModel)
    assert not workspace.home.root.exists()


@pytest.mark.parametrize(
    "pattern",
    ["cache/**/*.parquet", "datasets/*/*.parquet", "datasets/*/record.json", "models/*", "*.json"],
)
def test_damaged_state_is_made_again(workspace, footage, pattern):
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    undisturbed = Workspace(
        shutil.copytree(workspace.home.root, workspace.home.root.with_name("b"))
    )
    for path in (damaged := list(workspace.home.state.glob(pattern))):
        path.write_bytes(path.read_bytes()[:-20])
    assert damaged
    assert_same_scores(workspace.refresh(), scores(undisturbed.refresh()))


@pytest.mark.parametrize("writes", [0, 3, 7, 12, 18])
def test_a_full_disk_loses_nothing(workspace, tmp_path, monkeypatch, writes):
    workspace.add("copy", write_renders(tmp_path / "copy", FLAT))
    room = iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        workspace.refresh()
    assert {"real", "flat"} <= set(embeddings_of(workspace)["dataset"])
    assert not list(workspace.home.root.rglob("*.partial"))
    found = scores(workspace.refresh())
    assert found["copy"] == pytest.approx(found["flat"])


def test_a_batch_that_changes_during_its_run_is_scored_as_it_ends(workspace, tmp_path, monkeypatch):
    workspace.add("batch", batch := write_renders(tmp_path / "batch", routes=range(5)))
    append_settings(workspace, "[compute]\nthreads = 1\nshard_frames = 4")
    decode_frame, rewrites = cropping.decode_frame, [batch]

    def decode_then_rewrite(payload):
        if rewrites:
            write_renders(rewrites.pop(), FLAT)
        return decode_frame(payload)

    monkeypatch.setattr(cropping, "decode_frame", decode_then_rewrite)
    found = scores(workspace.refresh())
    assert found["batch"] == pytest.approx(found["flat"])


def test_two_first_refreshes_at_once_agree(workspace, tmp_path):
    (fresh := tmp_path / "fresh").mkdir()
    shutil.copy(workspace.home.root / "sedd.toml", fresh)
    runs = [subprocess.Popen([*SEDD, "refresh", "-w", fresh]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert len(mlflow_of(Workspace(fresh)).search_model_versions()) == 1
    assert_same_scores(Workspace(fresh).refresh(), scores(workspace.refresh()))


def test_a_passing_read_error_costs_no_history(workspace, footage, monkeypatch):
    before, opened = history_of(workspace), pq.ParquetFile

    def refuse_the_history(path, **options):
        if "history" in str(path):
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        return opened(path, **options)

    workspace.add("textured", footage / "textured")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Too many open files"):
        patch.setattr(pq, "ParquetFile", refuse_the_history)
        workspace.refresh()
    workspace.home.history.write_bytes(workspace.home.history.read_bytes()[:-20])
    workspace.refresh()
    assert history_of(workspace).head(len(before)).equals(before)


def test_outputs_are_current_after_going_elsewhere_and_back(workspace, footage, tmp_path):
    append_settings(workspace, f'[storage]\noutput = "{tmp_path / "elsewhere"}"')
    workspace.remove("flat")
    workspace.add("textured", footage / "textured")
    workspace.refresh()
    text = (workspace.home.root / "sedd.toml").read_text()
    (workspace.home.root / "sedd.toml").write_text(text.replace(str(tmp_path / "elsewhere"), "."))
    workspace.refresh()
    assert set(embeddings_of(workspace)["dataset"]) == {"real", "textured"}
    pages = {page.stem for page in workspace.home.root.glob("reports/datasets/*")}
    assert pages == {"real", "textured"}


@pytest.mark.parametrize(
    "step",
    [
        "style.store.FeatureStore.facts",
        "workspace.ingest.settled_split",
        "scoring.yardstick.measure_gap",
    ],
)
def test_a_fault_of_ours_keeps_its_traceback_blames_no_files_and_holds_up_no_other(
    workspace, footage, monkeypatch, caplog, step
):
    workspace.add("textured", footage / "textured")
    with monkeypatch.context() as patch:
        patch.setattr(f"sedd_ops.{step}", lambda *_: [][1])
        results = workspace.refresh()
    assert results["flat"].gap
    assert "(IndexError" in results["textured"].notes[0]
    assert "not in the files" in results["textured"].notes[0]
    assert "Traceback" in caplog.text
    assert workspace.refresh()["textured"].gap
