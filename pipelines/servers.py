"""The Dagster UI, the MLflow UI and the reports, each on loopback only."""

import os
import signal
import socket
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import NoReturn

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import say
from sedd_ops.workspace.home import LOOPBACK, Home
from sedd_ops.workspace.session import Session


def serve_dagster(home: Home, port: int) -> NoReturn:
    from pipelines.instance import dagster_home, open_instance, packaged

    session = Session(home)
    _require_free(port)
    open_instance(home).dispose()
    if "://" not in session.inbox.location:
        os.makedirs(session.inbox.location, exist_ok=True)  # noqa: PTH103
    say(f"Dagster: http://{LOOPBACK}:{port}\nInbox:   {session.inbox.location}")
    os.environ.update(DAGSTER_HOME=str(dagster_home(home)), SEDD_WORKSPACE=str(home.root))
    os.chdir(dagster_home(home))
    if session.output.is_local:
        # A browser follows no link from the UI to a file, so the reports get a server too.
        say(f"Reports: {home.url('reports')}/")
        command = ["-m", __name__, session.output.address("reports"), str(home.port("reports"))]
        reports = subprocess.Popen([sys.executable, *command], stdin=subprocess.PIPE)
        assert reports.stdin
        os.set_inheritable(reports.stdin.fileno(), True)
    options = ["-w", str(packaged("workspace.yaml")), "-h", LOOPBACK, "-p", str(port)]
    _become("dagster", "dev", *options, "--log-level", "warning")


def serve_mlflow(home: Home, port: int | None) -> None:
    with Session.open(home) as session:
        if session.settings.storage.mlflow:
            say(f"This workspace uses the MLflow server at {session.registry.ui_url}")
            return
        session.registry.create()
    _require_free(port := port or home.port("mlflow"))
    say(f"MLflow: http://{LOOPBACK}:{port}")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    os.chdir(home.state / "mlflow")
    options = ["--host", LOOPBACK, "--port", str(port), "--workers", "1"]
    _become("mlflow", "server", "--backend-store-uri", session.registry.uri, *options)


def _become(*module_and_arguments: str) -> NoReturn:
    """Replace this process, so that signals reach the server itself."""
    # A shell's background job inherits an ignored SIGINT, and Dagster would then never stop.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.executable, [sys.executable, "-W", "ignore", "-m", *module_and_arguments])


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise SeddError(
            f"Port {port} is taken or not allowed: choose another with --port."
        ) from error


def _serve_reports(folder: str, port: int) -> None:
    """Until standard input closes, which it does when the Dagster UI ends."""
    try:
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        server = ThreadingHTTPServer((LOOPBACK, port), handler)
    except OSError:
        say(f"Port {port} is taken, so the UI's links to reports will not work: open {folder}")
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    _serve_reports(sys.argv[1], int(sys.argv[2]))
