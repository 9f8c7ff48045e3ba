"""What Dagster loads. The schedule, the sensor's interval and the gate follow `sedd.toml`."""

import dagster as dg

from pipelines import checks
from pipelines.assets import ASSETS
from pipelines.automation import inbox_sensor, refresh_schedule
from pipelines.jobs import add_dataset, refresh_everything, refresh_job
from pipelines.resources import workspace_session
from sedd_ops.base.errors import SeddError
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.settings import Settings


def definitions_for(settings: Settings) -> dg.Definitions:
    return dg.Definitions(
        assets=ASSETS,
        asset_checks=[checks.usable, *([checks.gate] if settings.gate else [])],
        jobs=[refresh_job, add_dataset, refresh_everything],
        sensors=[inbox_sensor(settings.inbox)],
        schedules=[refresh_schedule(settings.schedule)],
        resources={"workspace": workspace_session},
        # The stages share one lock, one loaded model and one cache.
        executor=dg.in_process_executor,
    )


def _settings_or_defaults() -> Settings:
    """The UI opens without usable settings too; the sensor and each run then name the fault."""
    try:
        return Home.find().settings()
    except SeddError:
        return Settings()


defs = definitions_for(_settings_or_defaults())
