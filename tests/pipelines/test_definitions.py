import os
import subprocess
import sys
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

from pipelines.definitions import definitions_for
from pipelines.instance import open_instance
from pipelines.launch import run_refresh
from tests.footage import FLAT, append_settings, assert_same_scores, land, scores

CHECKOUT = Path(__file__).parents[2]
PARTITIONED = ["raw_frames", "frame_features", "day_frames", "embeddings", "gap_report"]


@pytest.fixture
def instance(workspace, monkeypatch):
    monkeypatch.setenv("SEDD_WORKSPACE", str(workspace.home.root))
    with open_instance(workspace.home) as instance:
        yield instance


def tick(workspace, instance):
    definitions = definitions_for(workspace.home.settings())
    context = dg.build_sensor_context(instance=instance, definitions=definitions)
    return definitions.resolve_sensor_def("inbox").evaluate_tick(context).run_requests


def launch(workspace, instance, request):
    job = definitions_for(workspace.home.settings()).resolve_job_def("refresh")
    return job.execute_in_process(instance=instance, tags=request.tags)


def checks(instance, name):
    kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION
    events = instance.all_logs(instance.get_runs(limit=1)[0].run_id, kind)
    found = (event.dagster_event.event_specific_data for event in events)
    return {one.partition: one.passed for one in found if one.check_name == name}


def test_one_run_materializes_every_asset_to_the_scores_of_the_api(workspace, instance, footage):
    workspace.add("a-late-name", footage / "textured")
    results = run_refresh(workspace.home, [], instance)
    assert len(instance.get_runs()) == 1
    for asset in PARTITIONED:
        done = instance.get_materialized_partitions(dg.AssetKey(asset))
        assert done == {"real", "flat", "a-late-name"}
    assert instance.get_latest_materialization_event(dg.AssetKey("benchmark"))
    assert_same_scores(workspace.refresh(), scores(results))


def test_a_named_refresh_materializes_that_dataset_under_the_current_model(
    workspace, instance, footage
):
    workspace.add("new", footage / "textured", role="training")
    workspace.add("waiting", footage / "other-real")
    results = run_refresh(workspace.home, ["new"], instance)
    assert instance.get_materialized_partitions(dg.AssetKey("gap_report")) == {"new"}
    assert (results.model_version, results.decoded_frames) == ("1", 12)
    assert [row.name for row in results.rows] == ["real", "flat", "new"]


def test_the_sensor_launches_once_for_each_change(workspace, instance):
    inbox = workspace.home.root / "inbox"
    assert not tick(workspace, instance)
    land(inbox, "good")
    land(inbox, "bad", routes=[0])
    workspace.gate("flat", max=100, save=True)
    (request,) = tick(workspace, instance)
    assert launch(workspace, instance, request).success
    usable = {"real": True, "flat": True, "good": True, "bad": False, None: False}
    assert checks(instance, "usable") == usable
    assert checks(instance, "gate") == usable
    assert not tick(workspace, instance)

    land(inbox, "bad", FLAT)
    (request,) = tick(workspace, instance)
    launch(workspace, instance, request)
    assert all(checks(instance, "usable").values())
    assert not tick(workspace, instance)


def test_the_schedule_follows_the_settings_and_notices_a_changed_source(
    workspace, instance, tmp_path
):
    append_settings(workspace, '[schedule]\ncron = "5 4 * * 1"\ntimezone = "Asia/Tokyo"')
    workspace.add("source", land(tmp_path, "source"))
    workspace.refresh()
    land(tmp_path, "source", FLAT)
    definitions = definitions_for(workspace.home.settings())
    schedule = definitions.resolve_schedule_def("scheduled_refresh")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("5 4 * * 1", "Asia/Tokyo")
    context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
    launch(workspace, instance, *schedule.evaluate_tick(context).run_requests)
    table = pl.read_parquet(workspace.home.root / "reports/benchmark.parquet")
    gaps = dict(table.select("dataset", "sedd1").iter_rows())
    assert gaps["source"] == pytest.approx(gaps["flat"])


def test_plain_dagster_materializes_a_new_dataset_from_the_checkout(workspace, footage):
    workspace.add("new", footage / "textured")
    command = "dagster asset materialize -m pipelines.definitions --select * --partition new"
    subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=CHECKOUT,
        env=os.environ | {"SEDD_WORKSPACE": str(workspace.home.root)},
        check=True,
    )
    assert "new" in pl.read_parquet(workspace.home.root / "reports/benchmark.parquet")["dataset"]
