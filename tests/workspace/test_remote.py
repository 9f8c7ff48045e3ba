"""A workspace whose inbox, outputs, MLflow or extraction lie on other servers, all on loopback."""

import os
import shutil
import signal
import sys

import fsspec
import polars as pl
import pytest

from sedd_ops import SeddError, Workspace
from sedd_ops.datasets.storage.remote import S3Location
from sedd_ops.style.cache import ShardedTable
from tests.footage import FLAT, append_settings, assert_same_scores, files_of, land, scores
from tests.processes import free_port, serving
from tests.s3_server import SECRET_KEY


@pytest.fixture
def fresh(workspace, tmp_path):
    """The same datasets with nothing computed, and the scores that they should get."""
    (tmp_path / "sedd.toml").write_bytes((workspace.home.root / "sedd.toml").read_bytes())
    return Workspace(tmp_path), scores(workspace.refresh())


def test_batches_land_on_s3_and_the_results_go_there(workspace, s3, tmp_path):
    land(tmp_path / "drop", "night ly+1", FLAT)
    inbox, output = s3.upload(tmp_path / "drop"), f"{s3.bucket()}/out"
    append_settings(
        workspace,
        f'[inbox]\nlocation = "{inbox}"\nquiet_seconds = 0\n[storage]\noutput = "{output}"',
    )
    results = workspace.refresh()
    assert scores(results)["night ly+1"] == pytest.approx(scores(results)["flat"])
    assert results.report == f"{output}/reports/index.html"
    with fsspec.open(f"{output}/embeddings/embeddings.parquet") as table:
        assert "night ly+1" in pl.read_parquet(table.read())["dataset"]
    published = fsspec.filesystem("s3").cat(output, recursive=True, on_error="omit")
    assert any(path.endswith("datasets/flat.html") for path in published)
    index = s3.client.head_object(Bucket=output.split("/")[2], Key="out/reports/index.html")
    assert index["ContentType"] == "text/html"
    everything = [*published.values(), *files_of(workspace.home.root).values()]
    assert not any(SECRET_KEY.encode() in content for content in everything)


def test_an_s3_error_midway_fails_the_dataset_and_keeps_the_work(
    workspace, s3, footage, monkeypatch
):
    workspace.add("remote", s3.upload(footage / "textured"))
    append_settings(workspace, "[compute]\nshard_frames = 4")
    read = S3Location._read

    def fail_on_the_last_route(self, path, *rest):
        if path.startswith("route-5"):
            raise OSError("Service Unavailable")
        return read(self, path, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(S3Location, "_read", fail_on_the_last_route)
        failed = workspace.refresh()
    assert (failed["remote"].gap, failed["flat"].status) == (None, "scored")
    assert "Service Unavailable" in failed["remote"].notes[0]
    assert workspace.refresh().decoded_frames < 12
    workspace.add("local", footage / "textured")
    found = scores(workspace.refresh())
    assert found["remote"] == pytest.approx(found["local"])


def test_models_go_to_a_remote_mlflow_with_s3_artifacts_and_come_back(
    fresh, s3, tmp_path, monkeypatch
):
    (workspace, expected), port = fresh, free_port()
    append_settings(workspace, f'[storage]\nmlflow = "http://127.0.0.1:{port}"')
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    with pytest.raises(SeddError, match=r"MLflow at http://127\.0\.0\.1"):
        workspace.refresh()
    (store := tmp_path / "server").mkdir()
    options = f"--host 127.0.0.1 --port {port} --workers 1 --backend-store-uri sqlite:///server.db"
    bucket = s3.bucket()
    options += f" --no-serve-artifacts --default-artifact-root {bucket}"
    with serving([sys.executable, "-m", "mlflow", "server", *options.split()], port, cwd=store):
        assert_same_scores(workspace.refresh(), expected)
        shutil.rmtree(workspace.home.state / "models")
        assert workspace.model().lineage == "starter"
    assert fsspec.filesystem("s3", skip_instance_cache=True).glob(f"{bucket}/**/model.safetensors")
    assert not (workspace.home.state / "mlflow").exists()


def test_a_cluster_that_loses_a_worker_gives_the_same_scores(fresh, monkeypatch):
    from distributed import LocalCluster

    (workspace, expected), add = fresh, ShardedTable.add
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        victims = [cluster.workers[0].pid]

        def kill_a_worker_and_add(table, rows):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
            add(table, rows)

        monkeypatch.setattr(ShardedTable, "add", kill_a_worker_and_add)
        monkeypatch.setattr("sedd_ops.style.extraction.extract", None)  # nothing may run here
        address = cluster.scheduler_address
        append_settings(workspace, f'[compute]\nshard_frames = 4\ndask_scheduler = "{address}"')
        assert_same_scores(results := workspace.refresh(), expected)
    assert (results.decoded_frames, victims) == (42, [])


def test_an_upload_in_progress_holds_a_batch_back(workspace, s3, footage):
    inbox, _, name = s3.upload(footage / "flat").rpartition("/")
    append_settings(workspace, f'[inbox]\nlocation = "{inbox}"\nquiet_seconds = 0')
    part = {"Bucket": inbox.removeprefix("s3://"), "Key": f"{name}/route-9/900.png"}
    upload = s3.client.create_multipart_upload(**part)
    assert len(workspace.refresh().rows) == 2
    s3.client.abort_multipart_upload(**part, UploadId=upload["UploadId"])
    assert len(workspace.refresh().rows) == 3


def test_a_batch_removed_while_s3_is_down_stays_away(workspace, s3, tmp_path, monkeypatch):
    land(tmp_path / "drop", "batch", FLAT)
    inbox = s3.upload(tmp_path / "drop")
    append_settings(workspace, f'[inbox]\nlocation = "{inbox}"\nquiet_seconds = 0')
    assert workspace.refresh()["batch"].gap

    def fail(*_, **__):
        raise OSError("Service Unavailable")

    with monkeypatch.context() as patch:
        patch.setattr(S3Location, "_call", fail)
        workspace.remove("batch")
    assert [row.name for row in workspace.refresh().rows] == ["real", "flat"]


def test_a_mistyped_bucket_is_not_an_empty_inbox(workspace, s3):
    append_settings(workspace, '[inbox]\nlocation = "s3://no-such-bucket/inbox"')
    with pytest.raises(SeddError, match="no-such-bucket does not exist"):
        workspace.refresh()
