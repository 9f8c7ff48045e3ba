"""Model versions and their runs in MLflow, and which version is current."""

import json
import logging
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import write_atomically
from sedd_ops.base.hashing import fingerprint
from sedd_ops.base.secrets import redact
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.mlflow_store import move_artifacts, prepare_database, sqlite_uri
from sedd_ops.workspace.records import read_record, write_record
from sedd_ops.workspace.settings import StorageSettings

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

    from sedd_ops.style.model import StyleModel

log = logging.getLogger(__name__)

CURRENT_ALIAS = "current"
MODEL_FILE = "model.safetensors"
# Where a workspace last put the alias. If it lies elsewhere, a person has moved it.
_PLACED_TAG = "sedd_placed_current"


class ModelInputs(BaseModel):
    """Digests of what a model is trained from, and of the footage that it is fitted to."""

    training_key: str
    footage_key: str

    @property
    def key(self) -> str:
        return fingerprint(self.training_key, self.footage_key)


class ModelRecord(BaseModel):
    version: str
    id: str
    base_id: str | None = None  # the same for every fit of one model, on any processor
    recipe: str
    bandwidth: float
    trained_frames: int
    starter: bool = False
    notice: str | None = None
    run_id: str
    experiment_id: str
    # Digests of what it was trained from, and of that together with the footage it is fitted to.
    training_key: str | None = None
    inputs_key: str
    # The inputs for which it was made current. They differ from its own if a person chose it.
    chosen_for: ModelInputs | None = None
    # The embedded database when the alias was last checked: while it stays so, MLflow is not asked.
    checked_at: str | None = None


@dataclass(frozen=True)
class DatasetUse:
    """A dataset's part in making a model."""

    name: str
    role: str
    location: str
    digest: str
    frames: int


class Registry:
    def __init__(self, home: Home, storage: StorageSettings) -> None:
        self._home = home
        self._server = storage.mlflow
        self._name = storage.mlflow_model
        self.folder = home.state / "mlflow"
        self.ui_url = redact(self._server or home.url("mlflow")).rstrip("/")
        # A version number means something in one registry only.
        self._current_path = home.state / f"model-{fingerprint(self._server, self._name)}.json"
        self.current = read_record(self._current_path, ModelRecord)

    @property
    def uri(self) -> str:
        return self._server or sqlite_uri(self._database)

    def run_url(self, model: ModelRecord) -> str:
        return f"{self.ui_url}/#/experiments/{model.experiment_id}/runs/{model.run_id}"

    def find(self, **tags: str) -> ModelRecord | None:
        """The latest version that has these keys."""
        if self.current and all(getattr(self.current, tag) == key for tag, key in tags.items()):
            return self.current
        wanted = [f"tags.{tag} = '{key}'" for tag, key in tags.items()]
        query = " and ".join([f"name = '{self._name}'", *wanted])
        with self._connected() as client:
            found = client.search_model_versions(query, 1, ["version_number DESC"])
        return _record(found[0]) if found else None

    def get(self, version: int) -> ModelRecord:
        if self.current and self.current.version == str(version):
            return self.current
        with self._connected() as client:
            found = client.search_model_versions(
                f"name = '{self._name}' and version_number = {version}"
            )
        if not found:
            raise SeddError(f"MLflow has no version {version} of {self._name}: choose another.")
        return _record(found[0])

    @property
    def is_alias_unchecked(self) -> bool:
        """Whether the embedded database has changed or moved since the alias was checked."""
        is_embedded = self.current and not self._server
        return bool(self.current and is_embedded and self.current.checked_at != self._stamp())

    def moved_by_hand(self) -> ModelRecord | None:
        """The version to which a person has moved the alias, if any."""
        if self.current is None or not (self._server or self.is_alias_unchecked):
            return None
        try:
            with self._connected() as client:
                registered = client.get_registered_model(self._name)
        except SeddError as error:
            log.warning("Model %s stays current. %s", self.current.version, error)
            return None
        version = str(registered.aliases.get(CURRENT_ALIAS, self.current.version))
        if version in (self.current.version, registered.tags.get(_PLACED_TAG)):
            return None
        return self.get(int(version))

    def make_current(self, model: ModelRecord) -> None:
        if self.current is None or self.current.version != model.version:
            self._place_alias(model)
        elif self.is_alias_unchecked:
            try:
                self._place_alias(model)
            except SeddError as error:  # the local copy of the model still scores
                log.warning("%s", error)
        if model.training_key is None and model.notice is None:
            model = model.model_copy(update={"notice": self.load(model).notice})
        model = model.model_copy(update={"checked_at": self._stamp()})
        if model != self.current:
            write_record(self._current_path, model)
            self.current = model

    def _place_alias(self, model: ModelRecord) -> None:
        with self._connected() as client:
            if model.training_key is None:  # release 0.1.0 registered bare weights
                from sedd_ops.scoring.pyfunc import flavour_file

                self._upload(model.run_id, {"model/MLmodel": flavour_file(MODEL_FILE)})
            client.set_registered_model_tag(self._name, _PLACED_TAG, model.version)
            client.set_registered_model_alias(self._name, CURRENT_ALIAS, model.version)

    def load(self, record: ModelRecord) -> "StyleModel":
        """From a local copy if that is whole, else from MLflow."""
        from sedd_ops.style.model import StyleModel

        copy = self._home.state / "models" / f"{record.id}.safetensors"
        with suppress(FileNotFoundError, SeddError):
            model = StyleModel.from_bytes(copy.read_bytes())
            if model.id == record.id:
                return model
        with self._connected() as client, tempfile.TemporaryDirectory() as scratch:
            file = client.download_artifacts(record.run_id, f"model/{MODEL_FILE}", scratch)
            content = Path(file).read_bytes()
        model = StyleModel.from_bytes(content)
        if model.id != record.id:
            raise SeddError(
                f"The weights of model version {record.version} in MLflow are not the ones that "
                "were registered: restore them, or delete that version and refresh."
            )
        write_atomically(copy, content)
        return model

    @contextmanager
    def run(self, title: str) -> Iterator[str]:
        """Yield the id of an MLflow run that lasts as long as the block, and fails if that does."""
        with self._connected() as client:
            run_id: str = client.create_run(self._experiment_id, run_name=title).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            with self._connected() as client:
                client.set_terminated(run_id, status)

    def log(
        self,
        run_id: str,
        *,
        settings: Mapping[str, object],
        curves: Mapping[str, Sequence[float]],
        files: Mapping[str, bytes],
    ) -> None:
        with self._connected() as client:
            from mlflow.entities import Metric, Param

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
            self._upload(run_id, files)

    def register(
        self,
        run_id: str,
        model: "StyleModel",
        datasets: Sequence[DatasetUse],
        *,
        starter: bool,
        trained_frames: int = 0,
        training_key: str,
        inputs_key: str,
    ) -> ModelRecord:
        tags = {
            "id": model.id,
            "base_id": model.base_id,
            "recipe": model.recipe,
            "bandwidth": repr(model.bandwidth),
            "trained_frames": str(trained_frames),
            "lineage": model.lineage,
            "notice": model.notice,
            "starter": json.dumps(starter),
            "training_key": training_key,
            "inputs_key": inputs_key,
        }
        with self._connected() as client:
            from mlflow.entities import Dataset, DatasetInput, InputTag, RunTag

            from sedd_ops.scoring.pyfunc import flavour_file

            inputs = [
                DatasetInput(
                    Dataset(
                        use.name,
                        fingerprint(use.digest, use.role),
                        "http" if "://" in use.location else "local",
                        json.dumps({"url" if "://" in use.location else "uri": use.location}),
                        profile=json.dumps({"num_rows": use.frames}),
                    ),
                    [
                        InputTag("mlflow.data.context", use.role),
                        InputTag("frames", str(use.frames)),
                    ],
                )
                for use in datasets
            ]
            client.log_inputs(run_id, inputs)
            client.log_batch(
                run_id, tags=[RunTag(tag, tags[tag]) for tag in ("starter", "lineage")]
            )
            files = {f"model/{MODEL_FILE}": model.to_bytes()}
            self._upload(run_id, files | {"model/MLmodel": flavour_file(MODEL_FILE)})
            source = f"{client.get_run(run_id).info.artifact_uri}/model"
            tags["experiment_id"] = self._experiment_id
            return _record(
                client.create_model_version(
                    self._name, source, run_id, tags, description=model.notice
                )
            )

    def create(self) -> None:
        """Make or upgrade the embedded database."""
        with self._connected():
            pass

    def _upload(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                write_atomically(Path(scratch, name), content)
            self._client.log_artifacts(run_id, scratch)

    @property
    def _database(self) -> Path:
        return self.folder / "mlflow.db"

    @property
    def _artifacts(self) -> str:
        return (self.folder / "artifacts").as_uri()

    def _stamp(self) -> str | None:
        if self._server or not self._database.exists():
            return None
        return fingerprint(self._home.root, self._database.stat().st_mtime_ns)

    @contextmanager
    def _connected(self) -> Iterator["MlflowClient"]:
        _quieten_mlflow()
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import DatabaseError

        try:
            yield self._client
        except (MlflowException, DatabaseError, sqlite3.Error) as error:
            cause = redact(str(error)).splitlines()[0][:200]
            remedy = "check that it is up" if self._server else "restore it, or check the disk"
            place = redact(self._server or str(self._database))
            raise SeddError(f"MLflow at {place} failed ({cause}): {remedy}.") from error

    @cached_property
    def _client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        if not self._server:
            prepare_database(self._database)
        client = MlflowClient(self.uri, self.uri)
        experiment = client.get_experiment_by_name(self._name)
        if experiment and not self._server and experiment.artifact_location != self._artifacts:
            move_artifacts(self._database, experiment.artifact_location, self._artifacts)
        if not client.search_registered_models(f"name = '{self._name}'"):
            client.create_registered_model(self._name)
        return client

    @cached_property
    def _experiment_id(self) -> str:
        experiment = self._client.get_experiment_by_name(self._name)
        if experiment is None:
            location = None if self._server else self._artifacts
            return self._client.create_experiment(self._name, location)
        if experiment.lifecycle_stage == "deleted":
            self._client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)


def _quieten_mlflow() -> None:
    """MLflow takes these settings from the environment only."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    logging.getLogger("alembic").setLevel(logging.WARNING)


def _key(name: str) -> str:
    return re.sub(r"[^\w\-. ]", "_", name)[:250]


def _record(version: "ModelVersion") -> ModelRecord:
    if "inputs_key" not in version.tags:
        raise SeddError(
            f"Version {version.version} of {version.name} in MLflow was not made by SEDD: "
            "choose another."
        )
    names = {"version": str(version.version), "run_id": version.run_id}
    return ModelRecord.model_validate(version.tags | names)
