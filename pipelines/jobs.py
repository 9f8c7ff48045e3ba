"""The job that holds the whole graph, and two that start it from the UI without a terminal."""

from typing import Any

import dagster as dg
from pydantic import Field

from pipelines.runs import mark_alive
from sedd_ops.base.errors import SeddError
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.workspace import Workspace


def console_level(level: str) -> dict[str, Any]:
    """Run settings for the terminal's share of the log. The UI always gets all of it."""
    return {"loggers": {"console": {"config": {"log_level": level}}}}


refresh_job = dg.define_asset_job(
    "refresh",
    dg.AssetSelection.all(),
    config=console_level("WARNING"),
    description="Every asset. For one dataset, it is scored under the current model.",
)


class NewDataset(dg.Config):
    name: str = Field(description="What the benchmark calls it.")
    location: str = Field(description="A folder, archive, video or s3:// URL.")
    role: str = Field("candidate", description="reference, training or candidate.")


def _refresh(context: dg.OpExecutionContext, names: list[str]) -> None:
    from pipelines.launch import run_refresh  # it imports the definitions, which import this file

    results = run_refresh(Home.find(), names, context.instance)
    context.log.info(f"The benchmark is at {results.report}")
    for name in names:
        if results[name].status == "failed":
            raise SeddError(results[name].notes[0])


@dg.op(description="Writes the dataset to sedd.toml and scores it.")
def add_and_score(context: dg.OpExecutionContext, config: NewDataset) -> None:
    home = Home.find()
    mark_alive(home, context.run_id)
    location = home.resolve(config.location)
    frames = Workspace(home.root).add(config.name, location, role=config.role)
    context.log.info(f"Added {config.name} with {frames:,} frames")
    _refresh(context, [config.name] if config.role == "candidate" else [])


@dg.op(description="Picks up the inbox and launches one run of every asset and dataset.")
def refresh_all(context: dg.OpExecutionContext) -> None:
    mark_alive(Home.find(), context.run_id)
    _refresh(context, [])


@dg.job(description="Add a dataset and materialize it.", executor_def=dg.in_process_executor)
def add_dataset() -> None:
    add_and_score()


@dg.job(
    description="Materialize every asset for every dataset.", executor_def=dg.in_process_executor
)
def refresh_everything() -> None:
    refresh_all()
