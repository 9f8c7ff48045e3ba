"""The Dagster UI and daemon, the MLflow UI and the reports, each on loopback only."""

import logging
import os
import signal
import socket
import subprocess
import sysconfig
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.workspace.editing import start_workspace
from sedd_ops.workspace.home import LOOPBACK, Home
from sedd_ops.workspace.pipeline import Pipeline
from sedd_ops.workspace.state import WorkspaceState

log = logging.getLogger("sedd_ops.servers")

RESTART_SECONDS = 2
STOP_SECONDS = 15


def serve_dagster(home: Home, port: int) -> None:
    from pipelines.instance import dagster_home, open_instance, packaged
    from pipelines.partitions import sync_partitions

    _require_free(port)
    start_workspace(home)
    state = WorkspaceState(home)
    with open_instance(home) as instance:
        sync_partitions(instance, state)
    if "://" not in state.inbox.location:
        Path(state.inbox.location).mkdir(parents=True, exist_ok=True)
    log.info("Dagster: http://%s:%d", LOOPBACK, port)
    log.info("Inbox:   %s", redact(state.inbox.location))
    if state.output.is_local:
        # A browser follows no link from the UI to a file, so the reports get a server too.
        log.info("Reports: %s/", home.url("reports"))
        _serve(partial(_Reports, directory=state.output.address("reports")), home.port("reports"))
    shared = ["-w", str(packaged("workspace.yaml")), "--log-level", "warning"]
    servers = {
        "webserver": [_script("dagster-webserver"), *shared, "-h", LOOPBACK, "-p", str(port)],
        "daemon": [_script("dagster-daemon"), "run", *shared],
    }
    settings = {"DAGSTER_HOME": str(dagster_home(home)), "SEDD_WORKSPACE": str(home.root)}
    _supervise(servers, dagster_home(home), settings)


def serve_mlflow(home: Home, port: int | None) -> None:
    registry = WorkspaceState(home).registry
    if home.settings().storage.mlflow:
        log.info("This workspace uses the MLflow server at %s", registry.ui_url)
        return
    linked_port = home.port("mlflow")
    port = port or linked_port
    _require_free(port)
    with Pipeline.open(home):
        registry.create()
    log.info("MLflow: http://%s:%d", LOOPBACK, port)
    if port != linked_port:  # Dagster's links name the workspace's own port
        _serve(partial(_Redirect, port=port), linked_port)
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    server = [_script("mlflow"), "server", "--backend-store-uri", registry.uri, *options]
    _supervise(
        {"MLflow server": server}, registry.folder, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    )


def _script(name: str) -> str:
    """The command of this environment, whether or not that is on the PATH."""
    return str(Path(sysconfig.get_path("scripts"), name))


def _supervise(
    commands: Mapping[str, Sequence[str]], folder: Path, settings: Mapping[str, str]
) -> None:
    """Keep these commands running, starting any that dies again, until told to stop."""
    stop = threading.Event()
    environment = {**os.environ, "PYTHONWARNINGS": "ignore", **settings}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: stop.set())

    def start(name: str) -> subprocess.Popen[bytes]:
        return subprocess.Popen(commands[name], cwd=folder, env=environment)

    running = {name: start(name) for name in commands}
    try:
        while not stop.wait(RESTART_SECONDS):
            for name, process in running.items():
                if process.poll() is not None:
                    log.warning("The %s ended with %d, and starts again.", name, process.returncode)
                    running[name] = start(name)
    finally:
        _stop(list(running.values()))


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    """Stop the servers, and the code servers and workers that they have started."""
    family = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            server = psutil.Process(process.pid)
            family += [server, *server.children(recursive=True)]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.terminate()
    for member in psutil.wait_procs(family, timeout=STOP_SECONDS)[1]:
        with suppress(psutil.NoSuchProcess):
            member.kill()


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise SeddError(
            f"Port {port} is taken or not allowed: choose another with --port."
        ) from error


def _serve(handler: Any, port: int) -> None:
    try:
        server = ThreadingHTTPServer((LOOPBACK, port), handler)
    except OSError:
        log.warning("Port %d is taken, so Dagster's links to it will not work.", port)
        return
    threading.Thread(target=server.serve_forever, daemon=True).start()


class _Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        """A page that is opened is no news."""


class _Reports(_Quiet, SimpleHTTPRequestHandler):
    pass


class _Redirect(_Quiet):
    def __init__(self, *arguments: Any, port: int) -> None:
        self._port = port
        super().__init__(*arguments)

    def do_GET(self) -> None:
        self.send_response(302)
        self.send_header("Location", f"http://{LOOPBACK}:{self._port}/")
        self.end_headers()
