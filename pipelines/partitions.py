"""One partition per dataset, kept in step with the workspace."""

from typing import Any

import dagster as dg

from pipelines.runs import live_runs
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.state import WorkspaceState


class DatasetPartitions(dg.DynamicPartitionsDefinition):
    def has_partition_key(self, partition_key: str, *args: Any, **kwargs: Any) -> bool:
        # Plain `dagster asset materialize` starts from an instance that knows no dataset yet.
        # The run itself refuses a name that the workspace does not have.
        return True


def partitions_of(home: Home) -> DatasetPartitions:
    """Named for the workspace, so that on a shared instance it meets nobody else's keys."""
    return DatasetPartitions(name=f"datasets-{home.id}")


def partition_changes(
    instance: dg.DagsterInstance, state: WorkspaceState
) -> tuple[list[str], list[str]]:
    """The keys that Dagster lacks, and those that name no dataset any more."""
    known = set(instance.get_dynamic_partitions(str(partitions_of(state.home).name)))
    return [name for name in state.datasets if name not in known], sorted(
        known - set(state.datasets)
    )


def sync_partitions(instance: dg.DagsterInstance, state: WorkspaceState) -> None:
    name = str(partitions_of(state.home).name)
    missing, removed = partition_changes(instance, state)
    instance.add_dynamic_partitions(name, missing)
    # Deleting either end of a run's range would fail that run.
    awaited = {key for run in live_runs(instance, state.home) for key in run.tags.values()}
    for key in set(removed) - awaited:
        instance.delete_dynamic_partition(name, key)
