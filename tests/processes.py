"""Running the command and servers on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

SEDD = [sys.executable, "-m", "pipelines"]


def missing(reason):
    """Skip a test that lacks a part, but fail it in CI, where every part must be there."""
    (pytest.fail if os.environ.get("SEDD_TEST_STRICT") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.5)
    return result


@contextmanager
def serving(command, port, **options):
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        wait_for(lambda: is_listening(port) or process.poll() is not None)
        assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
