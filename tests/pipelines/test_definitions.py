"""Dagster's recorded state, held against the files."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import dagster as dg
import polars as pl
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest

from pipelines import runs
from pipelines.definitions import definitions_for
from pipelines.instance import open_instance
from pipelines.launch import run_refresh, tell_dagster
from pipelines.partitions import partitions_of, sync_partitions
from sedd_ops import Workspace
from sedd_ops.datasets.storage.filesystem import Location
from sedd_ops.workspace.state import WorkspaceState
from tests.footage import FLAT, append_settings, files_of, land, land_copy

CHECKOUT = Path(__file__).parents[2]
PARTITIONED = ["raw_frames", "frame_features", "day_frames", "embeddings", "gap_report"]
GAP_REPORT = dg.AssetKey("gap_report")


class Deployment:
    """A workspace's definitions and instance, driven as the daemon and the UI drive them."""

    def __init__(self, workspace, instance):
        self.home, self.instance = workspace.home, instance
        self.definitions = definitions_for(workspace.home)
        self.partitions = partitions_of(workspace.home)

    def tick(self):
        repository = self.definitions.get_repository_def()
        context = dg.build_sensor_context(instance=self.instance, repository_def=repository)
        with context:
            return repository.get_sensor_def("inbox").evaluate_tick(context)

    def settle(self):
        """Launch what the sensor asks for until it asks for nothing; return the runs."""
        launched = []
        while (tick := self.tick()).run_requests:
            for request in tick.dynamic_partitions_requests:
                self.instance.add_dynamic_partitions(self.partitions.name, request.partition_keys)
            (request,) = tick.run_requests
            launched.append(self.run(request.job_name, request.run_config, tags=request.tags))
            assert len(launched) < 6
        return launched

    def run(self, job, config=None, **options):
        return self.definitions.resolve_job_def(job).execute_in_process(
            config, self.instance, raise_on_error=False, **options
        )

    def shown(self, asset, partition=None):
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), partition and [partition])
        (record,) = self.instance.fetch_materializations(wanted, 1).records
        return {key: value.value for key, value in record.asset_materialization.metadata.items()}

    def status(self, asset, partition):
        key = dg.AssetKey(asset)
        found = self.instance.get_status_by_partition(key, [partition], self.partitions)[partition]
        return found and found.value

    def marks(self, check):
        """Each partition's evaluation, if it is about that partition's latest materialization."""
        key, storage = dg.AssetCheckKey(GAP_REPORT, check), self.instance.event_log_storage
        return {
            info.partition_key: info.latest_execution_status.value
            for info in storage.get_asset_check_partition_info([key])
            if info.partition_key
            and info.is_current
            and info.latest_execution_status.value != "PLANNED"
        }

    def headline(self, check):
        key = dg.AssetCheckKey(GAP_REPORT, check)
        return self.instance.get_latest_asset_check_evaluation_record(key).evaluation

    def stale(self):
        resolver = CachingStaleStatusResolver(
            self.instance,
            self.definitions.resolve_asset_graph(),
            LoadingContextForTest(self.instance),
        )
        names = self.instance.get_materialized_partitions(GAP_REPORT)
        names &= set(self.instance.get_dynamic_partitions(self.partitions.name))
        keys = [(asset, name) for asset in PARTITIONED for name in names]
        return [
            key
            for key in [*keys, ("style_model", None), ("benchmark", None)]
            if resolver.get_status(dg.AssetKey(key[0]), key[1]) != StaleStatus.FRESH
        ]

    def assert_tells_the_truth(self):
        table = pl.read_parquet(self.home.root / "reports/benchmark.parquet")
        for row in table.filter(status="scored").to_dicts():
            shown = self.shown("gap_report", row["dataset"])
            assert (shown["sedd1"], shown["model_version"]) == (row["sedd1"], row["model_version"])
            assert all(
                self.status(asset, row["dataset"]) == "MATERIALIZED" for asset in PARTITIONED
            )
        listed = [record.data for record in self.shown("benchmark")["scores"].records]
        assert [row["dataset"] for row in listed] == table["dataset"].to_list()
        assert [row["verdict"] for row in listed] == table["verdict"].to_list()
        assert not self.stale()


@pytest.fixture
def dagster(workspace):
    with open_instance(workspace.home) as instance:
        yield Deployment(workspace, instance)


def test_dagster_hears_of_every_score_and_removal(workspace, dagster, footage):
    workspace.add("a-late-name", footage / "textured")
    run_refresh(workspace.home, None)
    dagster.assert_tells_the_truth()
    run_refresh(workspace.home, None)
    assert len(dagster.instance.get_runs()) == 1, "an unchanged refresh records nothing"

    before = dagster.shown("gap_report", "flat")["sedd1"]
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    run_refresh(workspace.home, ["other-real"])
    assert dagster.shown("gap_report", "flat")["sedd1"] != before
    dagster.assert_tells_the_truth()

    workspace.remove("flat")
    tell_dagster(workspace.home)
    dagster.assert_tells_the_truth()
    assert "flat" not in dagster.instance.get_dynamic_partitions(dagster.partitions.name)


def test_a_new_reference_makes_every_score_stale_until_it_is_made_again(
    workspace, dagster, footage
):
    run_refresh(workspace.home, None)
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    upstream = [dg.AssetKey(asset) for asset in (*PARTITIONED[:3], "style_model")]
    assert dagster.run("refresh", partition_key="other-real", asset_selection=upstream).success
    assert ("gap_report", "flat") in dagster.stale()
    alone = dagster.run("refresh", asset_selection=[dg.AssetKey("benchmark")])
    assert not alone.success, "benchmark scores nothing"
    dagster.settle()
    dagster.assert_tells_the_truth()


def test_a_named_refresh_trains_nothing_and_takes_up_no_other(workspace, dagster, footage):
    workspace.add("new", footage / "textured", role="training")
    workspace.add("waiting", footage / "other-real")
    results = run_refresh(workspace.home, ["new"])
    assert (results.model_version, results.decoded_frames) == ("1", 12)
    assert [row.name for row in results.rows] == ["real", "flat", "new"]
    assert dagster.status("gap_report", "waiting") is None


def test_a_landing_materializes_the_new_batch_alone(workspace, dagster, inbox, footage):
    assert not dagster.tick().run_requests
    run_refresh(workspace.home, None)
    land_copy(inbox, "sim-1", footage / "flat")
    before = files_of(workspace.home.state / "inbox"), files_of(workspace.home.state / "datasets")
    assert dagster.tick().run_requests
    assert before == (
        files_of(workspace.home.state / "inbox"),
        files_of(workspace.home.state / "datasets"),
    )
    (run,) = dagster.settle()
    made = [event.materialization for event in run.get_asset_materialization_events()]
    assert {one.partition for one in made} == {"sim-1", None}
    assert len(made) == 7
    dagster.assert_tells_the_truth()


def test_a_bad_batch_is_red_with_its_cause_and_holds_up_no_other(workspace, dagster, inbox):
    (inbox / "bad").mkdir(parents=True)
    (inbox / "bad/log.txt").touch()
    (inbox / "bad/_SUCCESS").touch()
    land(inbox, "good")
    land(inbox, "short", routes=[0])
    failed = [run for run in dagster.settle() if not run.success]
    causes = [run.get_step_failure_events()[0].step_failure_data.error.message for run in failed]
    assert "no frames left" in causes[0]
    assert "need at least 5" in causes[1]
    assert dagster.status("raw_frames", "bad") == dagster.status("gap_report", "short") == "FAILED"
    assert dagster.status("gap_report", "bad") == "FAILED"
    dagster.assert_tells_the_truth()
    assert dagster.marks("usable") == dict.fromkeys(("real", "flat", "good"), "SUCCEEDED") | {
        "bad": "FAILED",
        "short": "FAILED",
    }
    land(inbox, "bad", FLAT)
    assert [run.success for run in dagster.settle()] == [True]
    assert dagster.status("gap_report", "bad") == "MATERIALIZED"


@pytest.mark.parametrize("has_a_bad_one", [False, True])
def test_a_backfill_of_a_range_marks_each_dataset_truly(workspace, dagster, footage, has_a_bad_one):
    workspace.add("middle", footage / "textured", max_frames=2 if has_a_bad_one else 12)
    workspace.add("last", footage / "textured")
    sync_partitions(dagster.instance, WorkspaceState(workspace.home))
    ends = {"start": "real", "end": "last"}
    tags = {f"dagster/asset_partition_range_{end}": name for end, name in ends.items()}
    assert dagster.run("refresh", tags=tags).success != has_a_bad_one
    assert dagster.status("gap_report", "middle") == ("FAILED" if has_a_bad_one else "MATERIALIZED")
    assert dagster.marks("usable")["last"] == "SUCCEEDED"
    dagster.assert_tells_the_truth()


def test_each_dataset_has_its_own_mark_from_the_gate(workspace, dagster, footage, tmp_path):
    workspace.add("old", footage / "textured")
    workspace.add("textured", land_copy(tmp_path, "copy", footage / "textured"))
    results = run_refresh(workspace.home, None)
    workspace.gate("flat", against="old", save=True)
    dagster.settle()
    expected = {"textured": "SUCCEEDED", "flat": "FAILED"}
    assert dagster.marks("gate") == expected

    assert dagster.run("refresh", partition_key="textured").success
    assert dagster.marks("gate") == expected
    assert not dagster.headline("gate").passed
    checks = {dg.AssetCheckKey(GAP_REPORT, name) for name in ("usable", "gate")}
    job = dagster.definitions.resolve_job_def("refresh")
    execute_all = job.get_subset(asset_selection=set(), asset_check_selection=checks)
    assert execute_all.execute_in_process(instance=dagster.instance).success
    assert dagster.marks("gate") == expected

    workspace.remove("flat")
    workspace.gate("textured", max=results["textured"].gap.sedd1, save=True)
    dagster.settle()
    assert dagster.headline("gate").severity == dg.AssetCheckSeverity.WARN
    assert "textured" not in dagster.marks("gate"), "inconclusive is not a failure"


def test_a_tick_lists_no_settled_batch_and_still_sees_one_change(
    workspace, dagster, inbox, footage, monkeypatch
):
    batch = land_copy(inbox, "sim-1", footage / "textured")
    dagster.settle()
    with monkeypatch.context() as patch:
        patch.setattr(Location, "walk", None)
        assert "Nothing new" in dagster.tick().skip_message
    land(inbox, batch.name, FLAT)
    assert len(dagster.settle()) == 1


def test_a_tick_lists_only_the_start_of_a_huge_batch(
    workspace, dagster, inbox, footage, monkeypatch
):
    land_copy(inbox, "huge", footage / "flat")
    walk, listed = Location.walk, []
    monkeypatch.setattr("sedd_ops.workspace.inbox.GLANCE_FILES", 4)
    with monkeypatch.context() as patch:
        patch.setattr(Location, "walk", lambda self: (listed.append(e) or e for e in walk(self)))
        assert dagster.tick().run_requests
    assert len(listed) == 4
    assert len(dagster.settle()) == 1
    assert dagster.shown("gap_report", "huge")["frames"] == 12


def test_a_batch_that_is_gone_by_its_run_holds_up_no_other(dagster, inbox, footage):
    land_copy(inbox, "sim-1", footage / "flat")
    gone = land_copy(inbox, "sim-2", footage / "flat")
    (request,) = dagster.tick().run_requests
    shutil.rmtree(gone)
    assert dagster.run("refresh", request.run_config, tags=request.tags).success
    assert dagster.status("gap_report", "sim-1") == "MATERIALIZED"


def test_a_batch_whose_run_was_killed_is_taken_up_at_once(workspace, dagster, inbox, footage):
    land_copy(inbox, "sim-1", footage / "flat")
    (request,) = dagster.tick().run_requests
    tags = {**request.tags, runs.WORKSPACE_TAG: workspace.home.id}
    killed = dg.DagsterRun("refresh", status=dg.DagsterRunStatus.STARTED, tags=tags)
    dagster.instance.add_run(killed)
    with runs.alive(workspace.home, killed.run_id):
        assert "in progress" in dagster.tick().skip_message
    (workspace.home.state / f"locks/{killed.run_id}.run").touch()  # as SIGKILL leaves it
    assert [run.success for run in dagster.settle()] == [True]
    assert dagster.instance.get_run_by_id(killed.run_id).status == dg.DagsterRunStatus.FAILURE


@pytest.mark.parametrize(
    ("fault", "is_repeated"), [(dg.DagsterExecutionInterruptedError, True), (OSError, False)]
)
def test_a_stopped_run_is_repeated_at_once_and_a_failed_one_is_not(
    dagster, inbox, footage, monkeypatch, fault, is_repeated
):
    def fail(*_):
        raise fault

    land_copy(inbox, "sim-1", footage / "flat")
    (request,) = dagster.tick().run_requests
    monkeypatch.setattr("sedd_ops.workspace.pipeline.Pipeline.list_sources", fail)
    assert not dagster.run("refresh", request.run_config, tags=request.tags).success
    assert bool(dagster.tick().run_requests) == is_repeated


def test_add_dataset_starts_a_workspace_and_ends_with_the_score(tmp_path, footage):
    (tmp_path / "sedd.toml").touch()
    with open_instance((workspace := Workspace(tmp_path)).home) as instance:
        dagster = Deployment(workspace, instance)
        assert "no reference" in dagster.tick().skip_message
        for name, role in (("flat", None), ("real", "reference"), ("flat", None)):
            config = {"name": name, "location": str(footage / name), "role": role}
            run = dagster.run("add_dataset", {"ops": {"add_and_score": {"config": config}}})
            assert run.success
        said = [entry.user_message for entry in instance.all_logs(run.run_id)]
        assert any("flat has SEDD1" in line and "datasets/flat.html" in line for line in said)
        assert len(instance.get_runs()) == 3, "no run is nested in another"
        dagster.assert_tells_the_truth()


def test_the_schedule_follows_the_settings_and_logs_warnings(workspace, tmp_path):
    append_settings(workspace, '[schedule]\ncron = "5 4 * * 1"\ntimezone = "Asia/Tokyo"')
    append_settings(workspace, '[[screenings]]\ndatasets = ["unknown"]')
    workspace.add("source", land(tmp_path, "source"))
    workspace.refresh()
    land(tmp_path, "source", FLAT)
    with open_instance(workspace.home) as instance:
        dagster = Deployment(workspace, instance)
        schedule = dagster.definitions.resolve_schedule_def("scheduled_refresh")
        assert (schedule.cron_schedule, schedule.execution_timezone) == ("5 4 * * 1", "Asia/Tokyo")
        run = dagster.run(schedule.job_name)
        source, flat = (dagster.shown("gap_report", name)["sedd1"] for name in ("source", "flat"))
        assert source == pytest.approx(flat)
        assert any("screening is left out" in e.user_message for e in instance.all_logs(run.run_id))
        assert not dagster.run(schedule.job_name).get_asset_materialization_events()


def test_a_shared_instance_keeps_other_peoples_runs_and_partitions(
    workspace, dagster, inbox, footage, monkeypatch
):
    instance = dagster.instance
    theirs = instance.add_run(dg.DagsterRun("theirs", status=dg.DagsterRunStatus.STARTED))
    instance.add_dynamic_partitions("datasets", ["theirs"])
    monkeypatch.setattr(runs, "GRACE_SECONDS", 0)
    time.sleep(0.01)
    land_copy(inbox, "sim-1", footage / "flat")
    assert len(dagster.settle()) == 1
    assert instance.get_run_by_id(theirs.run_id).status == dg.DagsterRunStatus.STARTED
    assert instance.get_dynamic_partitions("datasets") == ["theirs"]


def test_a_frozen_workspace_with_no_dataset_refreshes(workspace, tmp_path):
    workspace.freeze(tmp_path / "empty/real.sedd")
    (tmp_path / "empty/sedd.toml").write_text('[model]\nfrozen = "real.sedd"')
    assert run_refresh(Workspace(tmp_path / "empty").home, None).rows == ()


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
