"""Telling Dagster what the files hold.

A run has one partition, so that it can fail alone, but a new model or reference rewrites every
dataset. Dagster hears of those through events that carry the same tags as its own.
"""

from collections.abc import Collection, Iterator
from importlib.metadata import version

import dagster as dg

from pipelines import metadata
from pipelines.checks import evaluations, latest_materialization
from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.facts import FACTS_VERSION
from sedd_ops.gap.rule import GATE_VERSION
from sedd_ops.scoring.embeddings import EMBEDDINGS_FORMAT
from sedd_ops.scoring.versions import SCORE_VERSION
from sedd_ops.training.recipe import RECIPE_VERSION
from sedd_ops.workspace import plan
from sedd_ops.workspace.records import DatasetFolder, Stage
from sedd_ops.workspace.state import WorkspaceState

Event = dg.AssetMaterialization | dg.AssetCheckEvaluation

DATA_VERSION_TAG = "dagster/data_version"
UPSTREAM = {
    Stage.RAW_FRAMES: [],
    Stage.FRAME_FEATURES: [Stage.RAW_FRAMES],
    Stage.DAY_FRAMES: [Stage.FRAME_FEATURES],
    Stage.STYLE_MODEL: [Stage.DAY_FRAMES],
    Stage.EMBEDDINGS: [Stage.DAY_FRAMES, Stage.STYLE_MODEL],
    # The model's version covers the reference, which makes this the edge from it to every score.
    Stage.GAP_REPORT: [Stage.EMBEDDINGS, Stage.STYLE_MODEL],
    Stage.BENCHMARK: [Stage.GAP_REPORT],
}
CODE_VERSIONS = {
    Stage.RAW_FRAMES: str(FACTS_VERSION),
    Stage.FRAME_FEATURES: str(FACTS_VERSION),
    Stage.DAY_FRAMES: str(FACTS_VERSION),
    Stage.STYLE_MODEL: str(RECIPE_VERSION),
    Stage.EMBEDDINGS: str(EMBEDDINGS_FORMAT),
    Stage.GAP_REPORT: f"{SCORE_VERSION}.{GATE_VERSION}",
    Stage.BENCHMARK: version("sedd"),
}
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION


def is_partitioned(stage: Stage) -> bool:
    return stage not in (Stage.STYLE_MODEL, Stage.BENCHMARK)


def workspace_version(state: WorkspaceState, stage: Stage) -> str:
    """The data version of `style_model` or `benchmark`."""
    if stage == Stage.STYLE_MODEL:
        return f"{state.model.version}-{state.reference_version}"
    return state.benchmark.key if state.benchmark else ""


def dataset_versions(state: WorkspaceState, stage: Stage) -> dict[str, str]:
    """The data version of each partition whose files are whole and up to date."""
    has_model = stage > Stage.STYLE_MODEL and state.registry.current
    yardstick = workspace_version(state, Stage.STYLE_MODEL) if has_model else None
    versions = {}
    for folder in state.listed:
        record = folder.record
        if record.failed_stage and record.failed_stage <= stage:
            continue
        if stage >= Stage.FRAME_FEATURES and record.filtered_listing_key != record.listing_key:
            has_facts = stage == Stage.FRAME_FEATURES and folder.has("facts", record.listing_key)
            if not has_facts:
                continue
        if stage >= Stage.EMBEDDINGS and record.embeddings_key != plan.embeddings_key(
            state, folder
        ):
            continue
        if stage == Stage.GAP_REPORT and record.row is None:
            continue
        # Each covers those before it, so that nothing downstream of a change looks stale for good.
        keys = {
            Stage.RAW_FRAMES: record.listing_key,
            Stage.DAY_FRAMES: record.frames_key,
            Stage.EMBEDDINGS: (record.embeddings_key, yardstick),
            Stage.GAP_REPORT: record.report_key,
        }
        versions[folder.name] = fingerprint([key for at, key in keys.items() if at <= stage])
    return versions


def heard_version(instance: dg.DagsterInstance, stage: Stage) -> str | None:
    record = latest_materialization(instance, stage, None)
    return _version_in(record) if record else None


def report_partitions(
    instance: dg.DagsterInstance,
    state: WorkspaceState,
    stage: Stage,
    *,
    always: Collection[str] = (),
    never: Collection[str] = (),
) -> Iterator[Event]:
    """The events for each partition whose files differ from what Dagster last heard."""
    heard = instance.event_log_storage.get_latest_tags_by_partition(
        dg.AssetKey(stage.asset), _MATERIALIZED, [DATA_VERSION_TAG]
    )
    for name, data_version in dataset_versions(state, stage).items():
        is_news = heard.get(name, {}).get(DATA_VERSION_TAG) != data_version
        if name in always or (is_news and name not in never):
            yield _materialization(instance, state, stage, state.datasets[name], data_version)
            if stage == Stage.GAP_REPORT:
                yield from evaluations(instance, state.datasets[name])


def report_stage(
    instance: dg.DagsterInstance, state: WorkspaceState, stage: Stage, always: Collection[str] = ()
) -> Iterator[Event]:
    """The events of a stage that has run outside its asset."""
    if is_partitioned(stage):
        yield from report_partitions(instance, state, stage, always=always)
        return
    own, upstream = (
        latest_materialization(instance, stage, None),
        latest_materialization(instance, UPSTREAM[stage][0], None),
    )
    is_behind = own and upstream and upstream.storage_id > own.storage_id
    data_version = workspace_version(state, stage)
    if always or own is None or is_behind or _version_in(own) != data_version:
        yield _materialization(instance, state, stage, None, data_version)


def _materialization(
    instance: dg.DagsterInstance,
    state: WorkspaceState,
    stage: Stage,
    folder: DatasetFolder | None,
    data_version: str,
) -> dg.AssetMaterialization:
    partition = folder.name if folder else None
    tags = {
        DATA_VERSION_TAG: data_version,
        "dagster/data_version_is_user_provided": "true",
        "dagster/code_version": CODE_VERSIONS[stage],
    }
    for upstream in UPSTREAM[stage]:
        if record := latest_materialization(
            instance, upstream, partition if is_partitioned(upstream) else None
        ):
            tags[f"dagster/input_data_version/{upstream.asset}"] = _version_in(record)
            tags[f"dagster/input_event_pointer/{upstream.asset}"] = str(record.storage_id)
    shown = metadata.describe(state, stage, folder)
    return dg.AssetMaterialization(stage.asset, metadata=shown, partition=partition, tags=tags)


def _version_in(record: dg.EventLogRecord) -> str:
    tags = record.asset_materialization.tags if record.asset_materialization else None
    return (tags or {}).get(DATA_VERSION_TAG, "INITIAL")
