"""One process's hold on a workspace: its settings as they stood, and what it has loaded."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import require_outside, write_atomically
from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.source import Source
from sedd_ops.gap.reference import Reference
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.workspace.home import Home
from sedd_ops.workspace.inbox import Inbox
from sedd_ops.workspace.output import Output
from sedd_ops.workspace.records import DatasetFolder, ModelRecord, read_record, write_record
from sedd_ops.workspace.registry import Registry
from sedd_ops.workspace.settings import DatasetSettings, Role

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore


class Session:
    """Loads torch and MLflow only when a stage has work for them."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.settings = home.settings()
        self.inbox = Inbox(home, self.settings)
        self.batches = self.inbox.batches()
        self.datasets: dict[str, DatasetSettings] = self.settings.datasets | {
            name: self.inbox.settings_of(batch) for name, batch in self.batches.items()
        }
        self.registry = Registry(home, self.settings.storage)
        self.output = Output(home, self.settings.storage.output)
        # A version number means something in one registry only.
        registry = fingerprint(self.settings.storage.mlflow, self.settings.storage.mlflow_model)
        self._model_path = home.state / f"model-{registry}.json"
        self.model_record = read_record(self._model_path, ModelRecord)
        self.references: dict[str, Reference] = {}
        self._folders: dict[str, DatasetFolder] = {}
        self._model: StyleModel | None = None
        for name in self.settings.datasets:
            for target in (home.root, Path(self.output.location)):
                require_outside(target, self.source(name).location)

    @classmethod
    @contextmanager
    def open(cls, home: Home) -> Iterator["Session"]:
        cls(home)  # unusable settings stop it before anything is written
        with home.locked():
            session = cls(home)
            session.registry.follow_move()
            yield session

    def named(self, *roles: Role) -> list[str]:
        return [name for name, dataset in self.datasets.items() if dataset.role in roles]

    def require_known(self, name: str) -> None:
        if name not in self.datasets:
            known = ", ".join(list(self.datasets)[:20]) or "none"
            raise SeddError(f"No dataset is named {name}: `sedd add` it, or choose from {known}.")

    def source(self, name: str) -> Source:
        source = self.datasets[name].source
        paths = {"location": source.location, "attributes": source.attributes}
        return source.model_copy(update={k: self.home.resolve(v) for k, v in paths.items() if v})

    def folder(self, name: str) -> DatasetFolder:
        if name not in self._folders:
            self._folders[name] = DatasetFolder(self.home, name)
        return self._folders[name]

    @property
    def weights_file(self) -> str | None:
        weights = self.settings.model.weights
        return self.home.resolve(weights) if weights else os.environ.get("SEDD_WEIGHTS")

    @cached_property
    def frozen(self) -> Frozen | None:
        path = self.settings.model.frozen
        return Frozen.load(Path(self.home.resolve(path))) if path else None

    @cached_property
    def store(self) -> "FeatureStore":
        from sedd_ops.style.featurizer import default_featurizer
        from sedd_ops.style.model import StyleModel
        from sedd_ops.style.store import FeatureStore
        from sedd_ops.style.weights import load_trunk_weights

        if self.frozen:
            featurizer = StyleModel.from_bytes(self.frozen.model).featurizer
        else:
            featurizer = default_featurizer(load_trunk_weights(self.weights_file))
        return FeatureStore(self.home.cache, featurizer, self.settings.compute)

    @property
    def decoded_frames(self) -> int:
        return self.store.work.decoded if "store" in vars(self) else 0

    @property
    def current(self) -> ModelRecord:
        if self.model_record is None:
            raise SeddError("This workspace has no model yet: run `sedd refresh` first.")
        return self.model_record

    def make_current(self, record: ModelRecord) -> None:
        if record != self.model_record:
            self.registry.mark_current(record)
            write_record(self._model_path, record)
            self.model_record, self._model = record, None

    @property
    def model(self) -> "StyleModel":
        if self._model is None:
            self._model = self.load_model(self.current)
        return self._model

    def load_model(self, record: ModelRecord) -> "StyleModel":
        """From a local copy if that is whole, else from MLflow."""
        from sedd_ops.style.model import StyleModel

        copy = self.home.state / "models" / f"{record.id}.safetensors"
        try:
            if (model := StyleModel.from_bytes(copy.read_bytes())).id == record.id:
                return model
        except (FileNotFoundError, SeddError):
            pass
        content = self.registry.download(record)
        if (model := StyleModel.from_bytes(content)).id != record.id:
            raise SeddError(
                f"The weights of model version {record.version} in MLflow are not the ones that "
                "were registered: restore them, or delete that version and refresh."
            )
        write_atomically(copy, content)
        return model
