"""The asset graph. Each asset runs one stage of `sedd_ops.workspace`, wherever that is due."""

import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg
from pydantic import Field

from pipelines import events, metadata
from pipelines.checks import evaluations, summaries
from pipelines.partitions import sync_partitions
from pipelines.resources import HeldPipeline, logging_to
from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.columns import FACT_COLUMNS, FRAME_COLUMNS, LISTING_COLUMNS, Column
from sedd_ops.reports.tables import SCORE_COLUMNS
from sedd_ops.scoring.embeddings import EMBEDDING_COLUMNS
from sedd_ops.workspace.alerts import announcing
from sedd_ops.workspace.pipeline import Pipeline
from sedd_ops.workspace.records import Stage

Context = dg.AssetExecutionContext


class Sources(dg.Config):
    also: list[str] = Field([], description="Other datasets or batches whose files to look at.")
    everything: bool = Field(False, description="Look at every dataset and at the inbox.")
    new_datasets: bool = Field(False, description="Take up datasets that were never scored.")


class Training(dg.Config):
    train: bool = Field(False, description="Train if the training data or settings have changed.")


def build_assets(partitions: dg.PartitionsDefinition) -> list[dg.AssetsDefinition]:
    """They are built per workspace, since its partitions bear its name."""

    def asset(
        stage: Stage, group: str, columns: Mapping[str, Column] | None, *kinds: str
    ) -> Callable[..., dg.AssetsDefinition]:
        is_partitioned = events.is_partitioned(stage)
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            return dg.asset(
                deps=[upstream.asset for upstream in events.UPSTREAM[stage]],
                group_name=group,
                kinds=set(kinds),
                code_version=events.CODE_VERSIONS[stage],
                metadata=metadata.schema(columns) if columns else None,
                partitions_def=partitions if is_partitioned else None,
                backfill_policy=dg.BackfillPolicy.single_run() if is_partitioned else None,
            )

    @asset(Stage.RAW_FRAMES, "ingest", LISTING_COLUMNS, "parquet")
    def raw_frames(context: Context, config: Sources, pipeline: HeldPipeline) -> Iterator[Any]:
        """One row per colour frame that the dataset's layout holds."""
        with step(context, pipeline):
            pipeline.list_sources(None if config.everything else _own(context), config.also)
            pipeline.run_stage(Stage.RAW_FRAMES, is_full=config.everything or config.new_datasets)
            sync_partitions(context.instance, pipeline.state)
        yield from _partition_events(context, pipeline, Stage.RAW_FRAMES)

    @asset(Stage.FRAME_FEATURES, "ingest", FACT_COLUMNS, "pytorch", "parquet")
    def frame_features(context: Context, pipeline: HeldPipeline) -> Iterator[Any]:
        """One row per frame, from its one reading. Its Gram vectors go to the cache."""
        yield from _run_for_partitions(context, pipeline, Stage.FRAME_FEATURES)

    @asset(Stage.DAY_FRAMES, "ingest", FRAME_COLUMNS, "parquet")
    def day_frames(context: Context, pipeline: HeldPipeline) -> Iterator[Any]:
        """One row per frame: kept or left out with the reason, and its split."""
        yield from _run_for_partitions(context, pipeline, Stage.DAY_FRAMES)

    @asset(Stage.STYLE_MODEL, "model", None, "pytorch", "mlflow")
    def style_model(
        context: Context, config: Training, pipeline: HeldPipeline
    ) -> dg.MaterializeResult:
        """The current model version in MLflow, fitted to the reference. No other asset trains."""
        is_for_one_dataset = "dagster/partition" in context.run.tags
        with step(context, pipeline):
            pipeline.run_stage(Stage.STYLE_MODEL, is_full=config.train or not is_for_one_dataset)
        return _result(pipeline, Stage.STYLE_MODEL)

    @asset(Stage.EMBEDDINGS, "scores", EMBEDDING_COLUMNS, "pytorch", "parquet")
    def embeddings(context: Context, pipeline: HeldPipeline) -> Iterator[Any]:
        """One row per kept frame: its 64-value style embedding under the current model."""
        yield from _run_for_partitions(context, pipeline, Stage.EMBEDDINGS)

    @asset(Stage.GAP_REPORT, "scores", SCORE_COLUMNS, "parquet")
    def gap_report(context: Context, pipeline: HeldPipeline) -> Iterator[Any]:
        """The dataset's gap to the reference, its verdict, and the page that explains them."""
        yield from _run_for_partitions(context, pipeline, Stage.GAP_REPORT)

    @asset(Stage.BENCHMARK, "scores", SCORE_COLUMNS, "parquet")
    def benchmark(context: Context, pipeline: HeldPipeline) -> dg.MaterializeResult:
        """One row per dataset, all under one model and reference, with the history of scores."""
        with step(context, pipeline):
            pipeline.run_stage(Stage.BENCHMARK, is_full=False)
            sync_partitions(context.instance, pipeline.state)
        return _result(pipeline, Stage.BENCHMARK)

    return [raw_frames, frame_features, day_frames, style_model, embeddings, gap_report, benchmark]


@contextmanager
def step(context: Context | dg.OpExecutionContext, pipeline: Pipeline) -> Iterator[None]:
    """Send the work's messages to the run's log, and announce a fault of the whole workspace."""
    with logging_to(context.log), announcing(pipeline.state.home):
        try:
            yield
        except SeddError as error:
            raise dg.Failure(str(error), allow_retries=False) from error


def run_stages(
    context: Context | dg.OpExecutionContext,
    pipeline: Pipeline,
    stages: Iterable[Stage],
    *,
    is_full: bool,
    always: Collection[str] = (),
) -> Iterator[events.Event]:
    """Run stages outside their assets, and report what each rewrote."""
    for stage in stages:
        with step(context, pipeline):
            pipeline.run_stage(stage, is_full=is_full)
        yield from events.report_stage(context.instance, pipeline.state, stage, always)


def _own(context: Context) -> list[str]:
    return list(context.partition_keys)


def _run_for_partitions(context: Context, pipeline: Pipeline, stage: Stage) -> Iterator[Any]:
    with step(context, pipeline):
        folders = [pipeline.state.dataset(name) for name in _own(context)]
        pipeline.require_done(folders, Stage(stage - 1))
        pipeline.run_stage(stage, is_full=False)
    yield from _partition_events(context, pipeline, stage)


def _partition_events(context: Context, pipeline: Pipeline, stage: Stage) -> Iterator[Any]:
    """Report the datasets that the stage rewrote, and then the run's own or their failure."""
    instance, state, own = context.instance, pipeline.state, _own(context)
    versions = events.dataset_versions(state, stage)
    failed = [state.datasets[name] for name in own if name not in versions]
    if not failed and len(own) == 1:
        yield from events.report_partitions(instance, state, stage, never=own)
        shown = metadata.describe(state, stage, state.datasets[own[0]])
        yield dg.MaterializeResult(metadata=shown, data_version=dg.DataVersion(versions[own[0]]))
        if stage == Stage.GAP_REPORT:  # the run may die before its checks, with no work left
            yield from evaluations(instance, state.datasets[own[0]])
        return
    if not failed:
        # A range is one output with one data version, so each partition's own is reported after.
        yield dg.MaterializeResult()
        yield from events.report_partitions(instance, state, stage, always=own)
        return
    if len(own) == 1:
        yield from events.report_partitions(instance, state, stage)
    else:
        # The partitions of a range fail together, unless the sound ones are finished first.
        later = [one for one in Stage if one >= stage]
        selected = context.run.asset_selection
        trains = not selected or dg.AssetKey(Stage.STYLE_MODEL.asset) in selected
        yield from run_stages(context, pipeline, later, is_full=trains, always=own)
    for folder in failed:
        yield from evaluations(instance, folder)
    yield from summaries(instance, state)
    causes = (folder.record.failure or folder.record.problem for folder in failed)
    raise dg.Failure(" ".join(filter(None, causes)), allow_retries=False)


def _result(pipeline: Pipeline, stage: Stage) -> dg.MaterializeResult:
    return dg.MaterializeResult(
        metadata=metadata.describe(pipeline.state, stage, None),
        data_version=dg.DataVersion(events.workspace_version(pipeline.state, stage)),
    )
