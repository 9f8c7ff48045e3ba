"""A refresh that dies by SIGKILL at its n-th step, for a process forked from a warm server."""

import itertools
import json
import os
import signal
import sys

import mlflow.store.tracking.sqlalchemy_store  # noqa: F401 (imported once, before the forks)

import sedd_ops.reports.benchmark_page
import sedd_ops.training.train  # noqa: F401
from pipelines.launch import run_refresh
from sedd_ops.style import cropping
from sedd_ops.workspace.home import Home
from tests.footage import scores


def refresh(root, fatal_step):
    steps, decode_frame = itertools.count(), cropping.decode_frame

    def step():
        if next(steps) == fatal_step:
            os.kill(os.getpid(), signal.SIGKILL)

    def counted_decode(payload):
        with (root / "decoded.log").open("a") as log:
            log.write(".")
        step()
        return decode_frame(payload)

    # A step is a frame decoded, a file moved into place or a database opened.
    sys.addaudithook(lambda event, _: event in ("os.rename", "sqlite3.connect") and step())
    cropping.decode_frame = counted_decode
    results = run_refresh(Home(root), None)
    outcome = {"steps": next(steps), "scores": scores(results), "version": results.model_version}
    (root / "outcome.json").write_text(json.dumps(outcome))
