"""The inbox sensor and the scheduled refresh."""

import time

import dagster as dg

from pipelines.jobs import refresh_job
from pipelines.partitions import full_refresh_tags, sync_partitions
from pipelines.runs import KILLED_TAG, fail_killed_runs, unfinished_runs
from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.modelling import require_reference
from sedd_ops.workspace.session import Session
from sedd_ops.workspace.settings import InboxSettings, ScheduleSettings

LANDING_TAG = "sedd/landing"
LOOK_SECONDS = 40  # a tick is cut off at 60
RETRY_SECONDS = 600


def inbox_sensor(settings: InboxSettings) -> dg.SensorDefinition:
    @dg.sensor(
        name="inbox",
        description="Launches one run of the whole graph when a batch lands or changes.",
        job=refresh_job,
        minimum_interval_seconds=settings.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            return _landing(context.instance, Home.find())
        except SeddError as error:
            return dg.SkipReason(str(error))

    return watch


def refresh_schedule(settings: ScheduleSettings) -> dg.ScheduleDefinition:
    @dg.schedule(
        name="scheduled_refresh",
        description="Looks at every source, and scores again what has changed.",
        job=refresh_job,
        cron_schedule=settings.cron,
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def refresh(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        require_reference(session := Session(Home.find()))
        return dg.RunRequest(tags=full_refresh_tags(context.instance, session))

    return refresh


def _landing(instance: dg.DagsterInstance, home: Home) -> dg.RunRequest | dg.SkipReason:
    sightings = Session(home).inbox.admit(seconds=LOOK_SECONDS)
    fail_killed_runs(instance, home)
    is_busy = unfinished_runs(instance)
    session = Session(home)
    sync_partitions(instance, session)
    require_reference(session)
    # What the benchmark shows decides, and not a run key: a failed run would use that up.
    landed = {
        name: sighting.stamp
        for name, sighting in sightings.items()
        if sighting.is_complete and sighting.stamp != session.folder(name).record.published_stamp
    }
    if not landed:
        arriving = sum(not sighting.is_complete for sighting in sightings.values())
        return dg.SkipReason(f"Nothing new is complete; {arriving} still arriving.")
    if is_busy:
        return dg.SkipReason(f"{len(landed)} landed, and wait for the run in progress.")
    landing = {LANDING_TAG: fingerprint(landed, session.settings.model_dump())}
    for tried in instance.get_run_records(dg.RunsFilter(tags=landing), limit=1):
        is_recent = time.time() - tried.update_timestamp.timestamp() < RETRY_SECONDS
        if is_recent and KILLED_TAG not in tried.dagster_run.tags:
            return dg.SkipReason(
                "The last run left these batches unscored; it is tried again soon."
            )
    return dg.RunRequest(tags=full_refresh_tags(instance, session) | landing)
