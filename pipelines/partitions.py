"""One partition a dataset, kept in step with the workspace."""

from typing import Any

import dagster as dg

from pipelines.runs import unfinished_runs
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.session import Session

RANGE_START_TAG = "dagster/asset_partition_range_start"
RANGE_END_TAG = "dagster/asset_partition_range_end"
PARTITION_TAG = "dagster/partition"
FULL_REFRESH_TAG = "sedd/full_refresh"
_NAME = "datasets"


class DatasetPartitions(dg.DynamicPartitionsDefinition):
    def validate_partition_key(self, partition_key: str, context: Any) -> None:
        # Plain `dagster asset materialize` starts from an instance that knows no dataset yet.
        store = context.dynamic_partitions_store
        if isinstance(store, dg.DagsterInstance) and not store.has_dynamic_partition(
            _NAME, partition_key
        ):
            sync_partitions(store, Session(Home.find()))
        super().validate_partition_key(partition_key, context)


DATASETS = DatasetPartitions(name=_NAME)


def sync_partitions(instance: dg.DagsterInstance, session: Session) -> list[str]:
    """Return the keys in the order of their insertion, which is the order that a range follows."""
    known = instance.get_dynamic_partitions(_NAME)
    instance.add_dynamic_partitions(_NAME, [name for name in session.datasets if name not in known])
    # Deleting either end of a run's range would fail that run.
    if (removed := set(known) - session.datasets.keys()) and not unfinished_runs(instance):
        for name in removed:
            instance.delete_dynamic_partition(_NAME, name)
    return [name for name in instance.get_dynamic_partitions(_NAME) if name in session.datasets]


def full_refresh_tags(instance: dg.DagsterInstance, session: Session) -> dict[str, str]:
    """The tags that make one run hold every dataset."""
    keys = sync_partitions(instance, session)
    return {RANGE_START_TAG: keys[0], RANGE_END_TAG: keys[-1], FULL_REFRESH_TAG: "true"}


def datasets_of(context: dg.AssetExecutionContext, session: Session) -> list[str]:
    if PARTITION_TAG in context.run.tags:
        session.require_known(context.partition_key)
    return [name for name in context.partition_keys if name in session.datasets]


def is_full_refresh(context: dg.AssetExecutionContext, session: Session) -> bool:
    """Whether the run may train: it holds every dataset, or no partition at all."""
    tags = context.run.tags
    if FULL_REFRESH_TAG in tags or not {PARTITION_TAG, RANGE_START_TAG} & tags.keys():
        return True
    if RANGE_START_TAG not in tags:
        return False
    keys = list(context.instance.get_dynamic_partitions(_NAME))
    held = keys[keys.index(tags[RANGE_START_TAG]) : keys.index(tags[RANGE_END_TAG]) + 1]
    return session.datasets.keys() <= set(held)
