"""Model versions and run logs in MLflow."""

import logging
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.secrets import redact
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.records import ModelRecord
from sedd_ops.workspace.settings import StorageSettings

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

    from sedd_ops.style.model import StyleModel

CURRENT_ALIAS = "current"
MODEL_FILE = "model.safetensors"
_STORED_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


class Registry:
    def __init__(self, home: Home, storage: StorageSettings) -> None:
        self._folder = home.state / "mlflow"
        self._server = storage.mlflow
        self._name = storage.mlflow_model
        self.uri = self._server or f"sqlite:///{self._folder / 'mlflow.db'}"
        self.ui_url = redact(self._server or home.url("mlflow")).rstrip("/")

    def run_url(self, model: ModelRecord) -> str:
        return f"{self.ui_url}/#/experiments/{model.experiment_id}/runs/{model.run_id}"

    def find(self, inputs_key: str) -> ModelRecord | None:
        """The version that was made from these inputs."""
        return self._first("inputs_key", inputs_key)

    def get(self, version: int) -> ModelRecord:
        if not (record := self._first("version", str(version))):
            raise SeddError(
                f"MLflow has no version {version} of {self._name}: correct model.version."
            )
        return record

    def register(
        self,
        model: "StyleModel",
        inputs_key: str,
        *,
        settings: Mapping[str, object],
        curves: Mapping[str, Sequence[float]],
    ) -> ModelRecord:
        run_id = self.log_run(
            f"{model.recipe} model", settings, curves, {f"model/{MODEL_FILE}": model.to_bytes()}
        )
        tags = {
            "id": model.id,
            "inputs_key": inputs_key,
            "recipe": model.recipe,
            "bandwidth": repr(model.bandwidth),
            "trained_frames": str(len(model.trained_on)),
            "experiment_id": self._experiment_id,
        }
        with self._connected() as client:
            source = f"{client.get_run(run_id).info.artifact_uri}/model"
            return _record(client.create_model_version(self._name, source, run_id, tags))

    def mark_current(self, model: ModelRecord) -> None:
        with self._connected() as client:
            client.set_registered_model_alias(self._name, CURRENT_ALIAS, model.version)

    def download(self, model: ModelRecord) -> bytes:
        with self._connected() as client, tempfile.TemporaryDirectory() as scratch:
            file = client.download_artifacts(model.run_id, f"model/{MODEL_FILE}", scratch)
            return Path(file).read_bytes()

    def log_run(
        self,
        title: str,
        settings: Mapping[str, object],
        curves: Mapping[str, Sequence[float]],
        files: Mapping[str, bytes],
    ) -> str:
        with self._connected() as client, tempfile.TemporaryDirectory() as scratch:
            from mlflow.entities import Metric, Param

            run_id: str = client.create_run(self._experiment_id, run_name=title).info.run_id
            now = int(time.time() * 1000)
            client.log_batch(
                run_id,
                params=[Param(_key(name), redact(str(value))) for name, value in settings.items()],
                metrics=[
                    Metric(_key(name), value, now, step)
                    for name, values in curves.items()
                    for step, value in enumerate(values)
                ],
            )
            for name, content in files.items():
                write_atomically(Path(scratch, name), content)
            client.log_artifacts(run_id, scratch)
            client.set_terminated(run_id)
            return run_id

    def follow_move(self) -> None:
        """MLflow stores absolute paths; point them at where the workspace now lies."""
        database, here = self._folder / "mlflow.db", self._artifacts
        if self._server or not database.exists():
            return
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            query = "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?"
            for (there,) in connection.execute(query, ["%/.sedd/mlflow/artifacts"]).fetchall():
                for table, column in _STORED_PATHS if there != here else ():
                    update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(update, [there, here])

    def create(self) -> None:
        with self._connected():
            pass

    @property
    def _artifacts(self) -> str:
        return (self._folder / "artifacts").as_uri()

    def _first(self, field: str, value: str) -> ModelRecord | None:
        with self._connected() as client:
            versions = client.search_model_versions(f"name = '{self._name}'")
        records = (_record(version) for version in versions if "inputs_key" in version.tags)
        return next((record for record in records if getattr(record, field) == value), None)

    @contextmanager
    def _connected(self) -> Iterator["MlflowClient"]:
        _quieten_mlflow()
        from mlflow.exceptions import MlflowException

        try:
            yield self._client
        except MlflowException as error:
            cause = redact(error.message).splitlines()[0][:200]
            raise SeddError(
                f"MLflow at {redact(self.uri)} failed ({cause}): check that it is up and has room."
            ) from error

    @cached_property
    def _client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if not self._server and not self._folder.exists():
            # Built aside, because a half-made database cannot be completed later.
            shutil.rmtree(scratch := self._folder.with_name("mlflow.new"), ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=self._folder.parent) as building:
                MlflowClient(f"sqlite:///{building}/mlflow.db").search_experiments()
                shutil.copytree(building, scratch)
            scratch.rename(self._folder)
        client = MlflowClient(self.uri, self.uri)
        if not client.search_registered_models(f"name = '{self._name}'"):
            client.create_registered_model(self._name)
        return client

    @cached_property
    def _experiment_id(self) -> str:
        if experiment := self._client.get_experiment_by_name(self._name):
            return str(experiment.experiment_id)
        return self._client.create_experiment(self._name, None if self._server else self._artifacts)


def _quieten_mlflow() -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    logging.getLogger("alembic").setLevel(logging.WARNING)


def _key(name: str) -> str:
    return re.sub(r"[^\w\-. ]", "_", name)[:250]


def _record(version: "ModelVersion") -> ModelRecord:
    names = {"version": str(version.version), "run_id": version.run_id}
    return ModelRecord.model_validate(version.tags | names)
