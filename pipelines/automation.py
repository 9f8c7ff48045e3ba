"""The inbox sensor and the scheduled refresh. Both only read, and ask for runs."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import dagster as dg

from pipelines import events
from pipelines.jobs import console_level
from pipelines.partitions import partition_changes, partitions_of
from pipelines.requests import (
    catch_up_request,
    failures_to_show,
    is_dagster_behind,
    refresh_request,
)
from pipelines.resources import WorkspaceResource
from pipelines.runs import live_runs
from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.workspace import plan
from sedd_ops.workspace.records import Stage
from sedd_ops.workspace.settings import InboxSettings, ScheduleSettings
from sedd_ops.workspace.state import WorkspaceState

ATTEMPT_TAG = "sedd/attempt"
LOOK_SECONDS = 30  # a tick is cut off at 60
RETRY_SECONDS = 600
QUICK_RETRIES = 3
_INTERRUPTED = dg.DagsterExecutionInterruptedError.__name__

# Dagster sets off this warning itself, when it resolves a sensor's jobs.
warnings.filterwarnings("ignore", "Parameter `owners`", dg.BetaWarning)


def inbox_sensor(
    workspace: WorkspaceResource, settings: InboxSettings, jobs: Sequence[Any]
) -> dg.SensorDefinition:
    @dg.sensor(
        name="inbox",
        description="Launches a run when a batch lands or changes, or anything else is outdated.",
        jobs=jobs,
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        try:
            return _tick(context.instance, workspace.read())
        except SeddError as error:
            return dg.SensorResult(skip_reason=str(error))

    return watch


def refresh_schedule(settings: ScheduleSettings, job: Any) -> dg.ScheduleDefinition:
    @dg.schedule(
        name="scheduled_refresh",
        description="Looks at every source, and scores again what has changed.",
        job=job,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def refresh() -> dg.RunRequest:
        return dg.RunRequest(run_config=console_level("WARNING"))

    return refresh


def _tick(instance: dg.DagsterInstance, state: WorkspaceState) -> dg.SensorResult:
    missing, _ = partition_changes(instance, state)
    request, reason, work = _next_request(instance, state)
    if request:
        attempt = fingerprint(work, state.home.id, state.settings.model_dump(exclude={"alerts"}))
        if _was_just_tried(instance, attempt):
            request, reason = None, f"The last run left this undone, so it waits a while: {reason}"
        else:
            request = request.with_replaced_attrs(tags={ATTEMPT_TAG: attempt})
    if request and request.partition_key and request.partition_key not in state.datasets:
        missing.append(request.partition_key)
    return dg.SensorResult(
        run_requests=[request] if request else [],
        skip_reason=None if request else reason,
        dynamic_partitions_requests=[partitions_of(state.home).build_add_request(missing)]
        if missing
        else [],
    )


def _next_request(
    instance: dg.DagsterInstance, state: WorkspaceState
) -> tuple[dg.RunRequest | None, str, object]:
    """The run that is needed, the reason in words, and what identifies its work."""
    state.require_reference()
    if live_runs(instance, state.home):
        return None, "A run is in progress.", None
    deadline, landed, arriving = time.monotonic() + LOOK_SECONDS, {}, 0
    for batch, files in state.inbox.arrivals(glance=True):
        if files.is_complete:
            landed[batch.name] = files.stamp
        arriving += not files.is_complete
        if time.monotonic() > deadline:
            break
    if landed:
        first, *others = landed
        return refresh_request(first, also=others, is_full=True), f"{first} has landed.", landed

    # A workspace that Dagster has never heard of waits for a landing, the schedule or a person.
    has_begun = any(events.heard_version(instance, stage) for stage in Stage) or any(
        folder.is_batch and not folder.record.row for folder in state.all
    )
    if has_begun:
        due = [str(one) for one in plan.plan(state, is_full=False)]
        if due or is_dagster_behind(instance, state):
            is_full = state.settings.inbox.role == "training" or state.registry.current is None
            work = (due, state.benchmark and state.benchmark.key, _listings(state))
            return catch_up_request(is_full=is_full), "; ".join(due[:3]) or "new scores.", work
        for name in failures_to_show(instance, state):
            record = state.datasets[name].record
            return (
                refresh_request(name),
                f"{name} has failed.",
                (record.failure, record.listing_key),
            )
    return None, f"Nothing new is complete; {arriving} still arriving.", None


def _listings(state: WorkspaceState) -> list[str | None]:
    return [folder.record.listing_key for folder in state.all]


def _was_just_tried(instance: dg.DagsterInstance, attempt: str) -> bool:
    """A run that was stopped or killed is repeated at once, a few times. Any other waits."""
    tried = instance.get_run_records(dg.RunsFilter(tags={ATTEMPT_TAG: attempt}), QUICK_RETRIES)
    since = time.time() - RETRY_SECONDS
    recent = [run.dagster_run for run in tried if run.update_timestamp.timestamp() > since]
    if not recent:
        return False
    failures = instance.all_logs(recent[0].run_id, dg.DagsterEventType.STEP_FAILURE)
    errors = [
        entry.dagster_event.step_failure_data.error for entry in failures if entry.dagster_event
    ]
    has_failed = any(error and error.cls_name != _INTERRUPTED for error in errors)
    return recent[0].is_success or has_failed or len(recent) == QUICK_RETRIES
