"""Telling this workspace's live runs from dead ones, which Dagster leaves running."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from sedd_ops.workspace.alerts import announce_failed_run
from sedd_ops.workspace.home import Home

WORKSPACE_TAG = "sedd/workspace"
# How long a run may be without its lock: before it takes it, and before it reports its end.
GRACE_SECONDS = 120
_STATUS = dg.DagsterRunStatus
_UNFINISHED = [_STATUS.NOT_STARTED, _STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]
_DIED = "Its process died. The next run completes its work."


@contextmanager
def alive(home: Home, run_id: str) -> Iterator[None]:
    """The system frees a lock when its holder dies, so a mark without a held lock means death."""
    mark = _mark(home, run_id)
    with FileLock(mark.with_suffix(".alive"), thread_local=False):
        mark.touch()
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)
            mark.with_suffix(".ended").touch()


def live_runs(instance: dg.DagsterInstance, home: Home) -> list[dg.DagsterRun]:
    own = dg.RunsFilter(statuses=[_STATUS.QUEUED, *_UNFINISHED], tags={WORKSPACE_TAG: home.id})
    return [run.dagster_run for run in instance.get_run_records(own) if not _is_dead(home, run)]


def fail_dead_runs(instance: dg.DagsterInstance, home: Home) -> None:
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED)):
        run = record.dagster_run
        is_own = run.tags.get(WORKSPACE_TAG) == home.id or _mark(home, run.run_id).exists()
        if is_own and _is_dead(home, record):
            instance.report_run_failed(run, _DIED)
            announce_failed_run(home, f"Run {run.run_id}: {_DIED}")
    for path in _mark(home, "any").parent.glob("*-*"):
        ended = instance.get_run_by_id(path.stem)
        if ended.is_finished if ended else path.suffix == ".ended":
            with suppress(PermissionError):  # Windows, while another process looks at it
                path.unlink(missing_ok=True)


def _is_dead(home: Home, record: dg.RunRecord) -> bool:
    mark = _mark(home, record.dagster_run.run_id)
    if record.dagster_run.status == _STATUS.QUEUED:
        return False
    if mark.exists():
        try:
            with FileLock(mark.with_suffix(".alive"), timeout=0):
                return mark.exists()
        except Timeout:
            return False
    ended = mark.with_suffix(".ended")
    last_sign = ended.stat().st_mtime if ended.exists() else record.update_timestamp.timestamp()
    return time.time() - last_sign > GRACE_SECONDS


def _mark(home: Home, run_id: str) -> Path:
    return home.state / "locks" / f"{run_id}.run"
