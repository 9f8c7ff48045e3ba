"""What Dagster loads. The schedule and the sensor's interval follow `sedd.toml`."""

import dagster as dg

from pipelines.assets import build_assets
from pipelines.automation import inbox_sensor, refresh_schedule
from pipelines.checks import dataset_checks
from pipelines.jobs import build_jobs
from pipelines.partitions import partitions_of
from pipelines.resources import PipelineResource, WorkspaceResource
from pipelines.runs import WORKSPACE_TAG
from sedd_ops.base.errors import SeddError
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.settings import Settings


def definitions_for(home: Home) -> dg.Definitions:
    try:
        settings = home.settings()
    except SeddError:  # the UI opens all the same, and the sensor and each run name the fault
        settings = Settings()
    workspace = WorkspaceResource(folder=str(home.root))
    partitions = partitions_of(home)
    jobs = {job.name: job for job in build_jobs({WORKSPACE_TAG: home.id})}
    return dg.Definitions(
        assets=build_assets(partitions),
        asset_checks=[dataset_checks(partitions)],
        jobs=list(jobs.values()),
        sensors=[inbox_sensor(workspace, settings.inbox, [jobs["refresh"], jobs["catch_up"]])],
        schedules=[refresh_schedule(settings.schedule, jobs["refresh_everything"])],
        resources={
            "workspace": workspace,
            "pipeline": PipelineResource(folder=str(home.root)),
        },
        # The stages share one lock, one loaded model and one cache.
        executor=dg.in_process_executor,
    )


defs = definitions_for(Home.find())
