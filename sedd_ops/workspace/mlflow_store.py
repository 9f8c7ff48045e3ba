"""MLflow's embedded database: making it, migrating it, and following a workspace that has moved."""

import logging
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically

log = logging.getLogger(__name__)


def sqlite_uri(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(database)).render_as_string()


def prepare_database(database: Path) -> None:
    """Make it, or bring it to the schema of the MLflow that is installed."""
    opened_with = database.with_name("opened-with")
    if not database.parent.exists():
        _create(database)
    elif opened_with.exists() and opened_with.read_text() == _versions(database):
        return
    else:
        _migrate(database)
    write_atomically(opened_with, _versions(database).encode())


def move_artifacts(database: Path, there: str, here: str) -> None:
    """MLflow stores absolute paths, and has no call that changes them."""
    columns = [
        ("experiments", "artifact_location"),
        ("runs", "artifact_uri"),
        ("model_versions", "source"),
        ("model_versions", "storage_location"),
    ]
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for table, column in columns:
            update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
            connection.execute(update, [there, here])


def _create(database: Path) -> None:
    """It is built aside, because a half-made database cannot be completed later."""
    from mlflow import MlflowClient

    scratch = database.parent.with_suffix(".new")
    shutil.rmtree(scratch, ignore_errors=True)
    # MLflow keeps the file open, and Windows can neither delete nor move an open file.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as building:
        MlflowClient(sqlite_uri(Path(building, database.name))).search_experiments()
        shutil.copytree(building, scratch)
    scratch.rename(database.parent)


def _migrate(database: Path) -> None:
    """MLflow would run some migrations unasked on opening, and refuse others."""
    before = _revision(database)
    backup = database.with_name(f"mlflow-{time.strftime('%Y%m%d-%H%M%S')}.db")
    shutil.copy2(database, backup)
    command = [sys.executable, "-m", "mlflow", "db", "upgrade", sqlite_uri(database)]
    upgrade = subprocess.run(command, capture_output=True, text=True)
    if upgrade.returncode:
        shutil.copyfile(backup, database)
        backup.unlink()
        raise SeddError(
            f"{database} could not be migrated ({upgrade.stderr.strip().splitlines()[-1]}): "
            "if a later MLflow wrote it, install that version."
        )
    if _revision(database) == before:
        backup.unlink()
    else:
        log.warning("MLflow's database has been migrated. The old one is kept as %s", backup)


def _versions(database: Path) -> str:
    return f"{version('mlflow')} {_revision(database)}"


def _revision(database: Path) -> str:
    with closing(
        sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, timeout=30)
    ) as connection:
        return str(connection.execute("SELECT version_num FROM alembic_version").fetchone())
