"""The workspace as Dagster's steps get it: to read, or held for a run that changes it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from pydantic import Field

from pipelines.runs import WORKSPACE_TAG, alive, fail_dead_runs
from sedd_ops.workspace.alerts import announcing
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.pipeline import Pipeline
from sedd_ops.workspace.state import WorkspaceState

HeldPipeline = dg.ResourceParam[Pipeline]


class WorkspaceResource(dg.ConfigurableResource):
    """A SEDD workspace, to read."""

    folder: str = Field(description="The folder that holds sedd.toml.")

    @property
    def home(self) -> Home:
        return Home.find(self.folder)

    def read(self) -> WorkspaceState:
        return WorkspaceState(self.home)

    @contextmanager
    def running(self, instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[None]:
        """Mark a run as this workspace's and as alive, and announce it if it cannot go on."""
        home = self.home
        with announcing(home):
            home.settings()
            with alive(home, run.run_id):
                if WORKSPACE_TAG not in run.tags:
                    instance.add_run_tags(run.run_id, {WORKSPACE_TAG: home.id})
                fail_dead_runs(instance, home)
                yield


class PipelineResource(WorkspaceResource):
    """A SEDD workspace, locked from a run's first step to its last."""

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Pipeline]:
        assert context.instance and context.run
        with self.running(context.instance, context.run), Pipeline.open(self.home) as pipeline:
            yield pipeline


class _ToRunLog(logging.Handler):
    def __init__(self, run_log: logging.Logger) -> None:
        super().__init__()
        self._run_log = run_log

    def emit(self, record: logging.LogRecord) -> None:
        self._run_log.log(record.levelno, self.format(record))


@contextmanager
def logging_to(run_log: logging.Logger) -> Iterator[None]:
    """Send SEDD's messages to a run's log, whatever the instance's own settings capture."""
    logger, handler = logging.getLogger("sedd_ops"), _ToRunLog(run_log)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
