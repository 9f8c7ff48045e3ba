"""A refresh in this process, recorded in the workspace's Dagster instance."""

import uuid
from collections.abc import Sequence
from contextlib import nullcontext

import dagster as dg

from pipelines.definitions import definitions_for
from pipelines.instance import open_instance
from pipelines.jobs import console_level, refresh_job
from pipelines.partitions import full_refresh_tags, sync_partitions
from pipelines.runs import mark_alive
from sedd_ops.scoring.results import Results
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.publishing import publish_benchmark
from sedd_ops.workspace.refresh import refreshing


def run_refresh(
    home: Home, names: Sequence[str], instance: dg.DagsterInstance | None = None
) -> Results:
    """One run for everything, or one a name: a run holds only an unbroken range of datasets."""
    with (
        refreshing(home, names) as session,
        nullcontext(instance) if instance else open_instance(home) as instance,
    ):
        job = definitions_for(session.settings).resolve_job_def(refresh_job.name)
        sync_partitions(instance, session)
        for name in dict.fromkeys(names) or [None]:
            mark_alive(home, run_id := str(uuid.uuid4()))
            job.execute_in_process(
                console_level("CRITICAL"),
                instance,
                partition_key=name,
                tags=None if name else full_refresh_tags(instance, session),
                run_id=run_id,
                resources={"workspace": session},
            )
        return publish_benchmark(session)
