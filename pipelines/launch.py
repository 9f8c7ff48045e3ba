"""Running the plan in this process, recorded in the workspace's Dagster instance."""

import uuid
from collections.abc import Sequence

import dagster as dg

from pipelines.definitions import definitions_for
from pipelines.instance import dagster_home, open_instance
from pipelines.jobs import console_level
from pipelines.partitions import sync_partitions
from pipelines.requests import (
    catch_up_request,
    failures_to_show,
    is_dagster_behind,
    refresh_request,
)
from pipelines.runs import alive
from sedd_ops.base.errors import SeddError
from sedd_ops.scoring.results import Results
from sedd_ops.workspace import plan
from sedd_ops.workspace.alerts import announcing
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.pipeline import Pipeline


def run_refresh(home: Home, names: Sequence[str] | None) -> Results:
    """Look at these datasets, or with None at all. If nothing is outdated, no run is recorded."""
    is_full = names is None
    with announcing(home), Pipeline.start(home, names) as pipeline, open_instance(home) as instance:
        state = pipeline.state
        sync_partitions(instance, state)
        due = plan.plan(state, is_full=is_full)
        wanted = [*(names or ()), *(one.dataset for one in due if one.dataset)]
        sound = (name for name in wanted if not state.datasets[name].record.problem)
        if first := next(sound, None):
            _execute(instance, pipeline, refresh_request(first, is_full=is_full))
            due = plan.plan(state, is_full=is_full)
        if due or pipeline.has_alias_moved() or is_dagster_behind(instance, state):
            _execute(instance, pipeline, catch_up_request(is_full=is_full))
        for name in failures_to_show(instance, state):
            _execute(instance, pipeline, refresh_request(name))
        pipeline.run(is_full=is_full)  # nothing is left but alerts, or a fault to raise again
        return pipeline.results()


def tell_dagster(home: Home) -> None:
    """Record a change to the benchmark that was made outside a run."""
    if not dagster_home(home).exists():
        return
    with Pipeline.open(home) as pipeline, open_instance(home) as instance:
        state = pipeline.state
        sync_partitions(instance, state)
        is_current = (state.references or state.frozen) and not plan.plan(state, is_full=False)
        if is_current and is_dagster_behind(instance, state):
            _execute(instance, pipeline, catch_up_request(is_full=False))


def _execute(instance: dg.DagsterInstance, pipeline: Pipeline, request: dg.RunRequest) -> None:
    """A dataset's own failure is in its row. A fault of the whole workspace is raised."""
    home, run_id = pipeline.state.home, str(uuid.uuid4())
    job = definitions_for(home).resolve_job_def(str(request.job_name))
    with alive(home, run_id):
        try:
            job.execute_in_process(
                dict(request.run_config) | console_level("CRITICAL"),
                instance,
                partition_key=request.partition_key,
                run_id=run_id,
                resources={"pipeline": pipeline},
            )
        except dg.Failure as failure:
            if isinstance(failure.__cause__, SeddError):
                raise failure.__cause__ from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
