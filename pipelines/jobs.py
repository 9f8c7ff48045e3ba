"""The job that holds the whole graph, and three that run the plan without naming a partition."""

from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg
from pydantic import Field

from pipelines import events, metadata
from pipelines.assets import run_stages, step
from pipelines.checks import summaries
from pipelines.partitions import sync_partitions
from pipelines.resources import HeldPipeline, WorkspaceResource
from sedd_ops.base.errors import SeddError
from sedd_ops.workspace.editing import add_dataset as add_to_settings
from sedd_ops.workspace.output import INDEX_PAGE
from sedd_ops.workspace.pipeline import Pipeline
from sedd_ops.workspace.records import Stage


def console_level(level: str) -> dict[str, Any]:
    """Run settings for the terminal's share of the log. The UI always gets all of it."""
    return {"loggers": {"console": {"config": {"log_level": level}}}}


class NewDataset(dg.Config):
    name: str = Field(description="What the benchmark calls it.")
    location: str = Field(description="A folder, archive, video or s3:// URL.")
    role: str | None = Field(None, description="reference, training or candidate (the default).")


class CatchUp(dg.Config):
    train: bool = Field(False, description="Train if the training data or settings have changed.")


@dg.op(description="Writes the dataset to sedd.toml and scores it.", out=dg.Out(dg.Nothing))
def add_and_score(
    context: dg.OpExecutionContext, config: NewDataset, workspace: WorkspaceResource
) -> Iterator[Any]:
    home, name = workspace.home, config.name
    with workspace.running(context.instance, context.run):
        try:
            frames = add_to_settings(home, name, home.resolve(config.location), role=config.role)
        except SeddError as error:
            raise dg.Failure(str(error), allow_retries=False) from error
        context.log.info(f"Added {name} with {frames:,} frames.")
        with Pipeline.open(home) as pipeline:
            state = pipeline.state
            folder = state.dataset(name)
            if not (state.references or state.frozen):
                context.log.warning("It is scored once a reference has been added.")
                yield dg.Output(None)
                return
            yield from _run_plan(context, pipeline, [name], is_full=folder.role != "candidate")
    if folder.record.failure or not folder.record.row:
        raise dg.Failure(folder.record.failure, allow_retries=False)
    shown = metadata.of_row(state, folder.record.row)
    score = f"SEDD1 {shown['sedd1']:.3f}" if "sedd1" in shown else "no score"
    context.log.info(f"{name} has {score}. Its report is at {shown['report'].value}")
    yield dg.Output(None, metadata=shown)


@dg.op(description="Looks at every dataset and the inbox.", out=dg.Out(dg.Nothing))
def refresh_all(context: dg.OpExecutionContext, pipeline: HeldPipeline) -> Iterator[Any]:
    yield from _run_plan(context, pipeline, None, is_full=True)
    yield dg.Output(None, metadata={"report": metadata.link(pipeline.state, INDEX_PAGE)})


@dg.op(description="Runs what is outdated, and looks at no source.", out=dg.Out(dg.Nothing))
def run_outdated(
    context: dg.OpExecutionContext, config: CatchUp, pipeline: HeldPipeline
) -> Iterator[Any]:
    yield from _run_plan(context, pipeline, [], is_full=config.train)
    yield dg.Output(None, metadata={"report": metadata.link(pipeline.state, INDEX_PAGE)})


def build_jobs(tags: dict[str, str]) -> list[Any]:
    refresh = dg.define_asset_job(
        "refresh",
        dg.AssetSelection.all(),
        config=console_level("WARNING"),
        description="Every asset, for one dataset and for all that it outdates.",
        run_tags=tags,
    )

    @dg.job(description="Add a dataset and materialize it.", run_tags=tags)
    def add_dataset() -> None:
        add_and_score()

    @dg.job(description="Materialize every asset for every dataset.", run_tags=tags)
    def refresh_everything() -> None:
        refresh_all()

    @dg.job(description="Finish what a changed setting or a stopped run left.", run_tags=tags)
    def catch_up() -> None:
        run_outdated()

    return [refresh, add_dataset, refresh_everything, catch_up]


def _run_plan(
    context: dg.OpExecutionContext,
    pipeline: Pipeline,
    names: Sequence[str] | None,
    *,
    is_full: bool,
) -> Iterator[events.Event]:
    instance, state = context.instance, pipeline.state
    with step(context, pipeline):
        pipeline.list_sources(names)
    sync_partitions(instance, state)
    has_new_marks = False
    for event in run_stages(context, pipeline, Stage, is_full=is_full):
        has_new_marks |= event.asset_key.path[0] in ("gap_report", "benchmark")
        yield event
    if has_new_marks:
        yield from summaries(instance, state)
    sync_partitions(instance, state)
