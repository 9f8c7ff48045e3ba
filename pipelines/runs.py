"""Telling a live run from one whose process was killed, which Dagster leaves as started."""

import time
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from sedd_ops.workspace.home import Home

KILLED_TAG = "sedd/killed"
# How long a launched run may take to reach its lock.
STARTUP_SECONDS = 120
_STATUS = dg.DagsterRunStatus
_RUNNING = [_STATUS.STARTING, _STATUS.STARTED, _STATUS.CANCELING]

# Held until the process ends: Dagster reports a run's end after its resources have closed.
_held_locks: dict[str, FileLock] = {}


def mark_alive(home: Home, run_id: str) -> None:
    if run_id not in _held_locks:
        _held_locks[run_id] = FileLock(_lock_path(home, run_id), thread_local=False)
        _held_locks[run_id].acquire()


def unfinished_runs(instance: dg.DagsterInstance) -> list[dg.DagsterRun]:
    return list(instance.get_runs(dg.RunsFilter(statuses=[_STATUS.QUEUED, *_RUNNING])))


def fail_killed_runs(instance: dg.DagsterInstance, home: Home) -> None:
    records = instance.get_run_records(dg.RunsFilter(statuses=[_STATUS.NOT_STARTED, *_RUNNING]))
    for record in records:
        run_id = record.dagster_run.run_id
        if _lock_path(home, run_id).exists():
            is_dead = _is_free(_lock_path(home, run_id))
        else:
            is_dead = time.time() - record.update_timestamp.timestamp() > STARTUP_SECONDS
        # Asked again, since a run that has just ended frees its lock too.
        if is_dead and (run := instance.get_run_by_id(run_id)) and not run.is_finished:
            instance.add_run_tags(run_id, {KILLED_TAG: "true"})
            instance.report_run_failed(run, "Its process died. The next run completes its work.")
    for path in _lock_path(home, "").parent.glob("*.run"):
        if (run := instance.get_run_by_id(path.stem)) and run.is_finished:
            path.unlink(missing_ok=True)


def _lock_path(home: Home, run_id: str) -> Path:
    return home.state / "locks" / f"{run_id}.run"


def _is_free(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return True
    except Timeout:
        return False
