import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import mlflow
import numpy as np
import pytest

from sedd_ops import SeddError, Workspace
from tests.footage import append_settings, scores
from tests.stored import embeddings_of, mlflow_of


def test_a_version_loads_with_pyfunc_and_embeds_as_the_pipeline_does(workspace, footage):
    mlflow.set_tracking_uri(mlflow_of(workspace).tracking_uri)
    try:
        model = mlflow.pyfunc.load_model("models:/sedd-style@current")
    finally:
        mlflow.set_tracking_uri(None)
    table = embeddings_of(workspace).filter(dataset="flat")
    embedded = model.predict([str(footage / "flat" / frame) for frame in table["frame"]])
    np.testing.assert_allclose(embedded, table["embedding"].to_numpy(), atol=2e-2)
    assert not list(workspace.home.state.rglob("*.pkl"))


def test_a_run_says_what_its_model_came_from(workspace, footage):
    workspace.add("renders", footage / "textured", role="training")
    workspace.refresh()
    client = mlflow_of(workspace)
    starter, trained = (
        client.get_run(client.get_model_version("sedd-style", version).run_id) for version in "12"
    )
    assert (starter.info.run_name, starter.data.tags["starter"]) == (
        "starter, fitted to real",
        "true",
    )
    assert "against renders" in trained.info.run_name
    used = {
        (one.dataset.name, tag.value): json.loads(one.dataset.profile)["num_rows"]
        for one in trained.inputs.dataset_inputs
        for tag in one.tags
        if tag.key == "mlflow.data.context"
    }
    table = embeddings_of(workspace).filter("trained_on")
    assert used["renders", "training"] == len(table.filter(dataset="renders"))
    assert used["real", "reference"] == 30


def test_an_alias_moved_by_hand_is_followed(workspace, footage):
    first = scores(workspace.refresh())["flat"]
    workspace.add("renders", footage / "textured", role="training")
    assert workspace.refresh().model_version == "2"
    mlflow_of(workspace).set_registered_model_alias("sedd-style", "current", "1")
    for _ in range(2):
        results = workspace.refresh()
        assert (results.model_version, scores(results)["flat"]) == ("1", pytest.approx(first))


def test_an_older_schema_is_migrated_after_a_backup(workspace):
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config

    database = workspace.home.state / "mlflow/mlflow.db"
    command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    code = f"import sedd_ops; sedd_ops.Workspace({str(workspace.home.root)!r}).refresh()"
    subprocess.run([sys.executable, "-c", code], check=True)
    (backup,) = database.parent.glob("mlflow-*.db")

    def revision(path):
        with closing(sqlite3.connect(path)) as connection:
            return connection.execute("SELECT * FROM alembic_version").fetchone()

    assert revision(backup) != revision(database)
    assert mlflow_of(workspace).get_model_version("sedd-style", "1")


def test_a_damaged_database_is_named_and_stops_only_a_new_version(workspace, footage):
    (workspace.home.state / "mlflow/mlflow.db").write_bytes(b"not a database" * 100)
    workspace.add("textured", footage / "textured")
    assert workspace.refresh()["textured"].gap
    workspace.add("textured", footage / "textured", role="training")
    with pytest.raises(SeddError, match=r"mlflow\.db failed .* restore it"):
        workspace.refresh()


def test_an_escape_in_the_path_leaves_no_stray_database(workspace, tmp_path):
    moved = Workspace(workspace.home.root.rename(tmp_path / "a%20b?c"))
    assert moved.refresh().model_version == "1"
    (moved.home.state / "models" / f"{moved.model().id}.safetensors").unlink()
    assert moved.model()
    assert [path.name for path in tmp_path.iterdir()] == ["a%20b?c"]


def test_a_run_spans_its_training_and_a_failed_one_is_kept(workspace, footage, monkeypatch):
    workspace.add("renders", footage / "textured", role="training", max_frames=6)
    workspace.add("real", footage / "real", max_frames=12)
    append_settings(workspace, '[training]\nstart = "scratch"\nepochs = 2')
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("sedd_ops.training.train.run_trainer", lambda *_: 1 / 0)
        workspace.refresh()
    workspace.refresh()
    client = mlflow_of(workspace)
    done, failed, _ = client.search_runs(
        [client.get_experiment_by_name("sedd-style").experiment_id]
    )
    assert (failed.info.status, done.info.status) == ("FAILED", "FINISHED")
    assert len(client.get_metric_history(done.info.run_id, "loss")) > 1
