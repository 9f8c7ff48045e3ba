"""Which run comes next. The command, the sensor and the schedule all ask here."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from pipelines import events
from pipelines.jobs import console_level
from pipelines.partitions import partitions_of
from sedd_ops.workspace.records import Stage
from sedd_ops.workspace.state import WorkspaceState

_RED = dg.AssetPartitionStatus.FAILED


def refresh_request(
    partition: str, *, also: Sequence[str] = (), is_full: bool = False, everything: bool = False
) -> dg.RunRequest:
    """All seven assets. The run is `partition`'s, so that dataset can fail it."""
    sources = {"also": list(also), "everything": everything, "new_datasets": is_full}
    steps = {"raw_frames": {"config": sources}, "style_model": {"config": {"train": is_full}}}
    return dg.RunRequest(job_name="refresh", partition_key=partition, run_config=_config(steps))


def catch_up_request(*, is_full: bool) -> dg.RunRequest:
    steps = {"run_outdated": {"config": {"train": is_full}}}
    return dg.RunRequest(job_name="catch_up", run_config=_config(steps))


def is_dagster_behind(instance: dg.DagsterInstance, state: WorkspaceState) -> bool:
    version = events.workspace_version(state, Stage.BENCHMARK)
    return events.heard_version(instance, Stage.BENCHMARK) != version


def failures_to_show(instance: dg.DagsterInstance, state: WorkspaceState) -> list[str]:
    """The failed datasets that Dagster does not show red. Only a run of their own can do that."""
    by_stage: dict[Stage, list[str]] = {}
    for folder in state.listed:
        if folder.record.failure and folder.record.failed_stage:
            by_stage.setdefault(folder.record.failed_stage, []).append(folder.name)
    unshown = []
    for stage, names in by_stage.items():
        asset, partitions = dg.AssetKey(stage.asset), partitions_of(state.home)
        shown = instance.get_status_by_partition(asset, names, partitions) or {}
        unshown += [name for name in names if shown.get(name) != _RED]
    return unshown


def _config(steps: dict[str, Any]) -> dict[str, Any]:
    return console_level("WARNING") | {"ops": steps}
