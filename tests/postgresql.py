"""A PostgreSQL server on loopback, for any test that asks for the `postgresql` fixture."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.processes import free_port, missing, serving, wait_for


@pytest.fixture
def postgresql():
    """The URL of an empty database."""
    debians = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    initdb = debians or shutil.which("initdb")
    if not initdb:
        missing("PostgreSQL is not installed")
    tools, port = Path(initdb).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [initdb, "-D", folder, "-U", "sedd", "-A", "trust", "-N"], check=True, **options
        )
        server = [
            tools / "postgres",
            "-D",
            folder,
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            folder,
            "-F",
        ]
        with serving(server, port, **options):
            ready = [tools / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg2://sedd@127.0.0.1:{port}/postgres"
