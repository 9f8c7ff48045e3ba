"""Models and their embeddings in the user's cache, so that a run with nothing new needs no torch.

Importing torch takes longer than all the rest of such a run. Each entry's key holds all that it
was made from, this package's source included, so no entry is ever outdated. Those that are no
longer asked for go first when `limit_cache` makes room.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from sedd_ops.base.files import user_cache
from sedd_ops.base.hashing import checksum, code_version, fingerprint
from sedd_ops.base.tables import write_table
from sedd_ops.datasets.storage.memo import recall_table
from sedd_ops.style import EMBEDDING_VALUES, parts
from sedd_ops.style.store import CACHE_FORMAT
from sedd_ops.style.views import Views

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel

_PLAIN_VALUES = ("id", "base_id", "recipe", "bandwidth", "optimism", "notice")


def remembered_model(key: object, make: Callable[[], "StyleModel"]) -> "StyleModel":
    """A stand-in for the model that `make` gives, which must depend on `key` alone."""

    def describe() -> dict[str, object]:
        model = make()
        facts = {name: getattr(model, name) for name in _PLAIN_VALUES} | {
            "trained_on": sorted(model.trained_on),
            "featurizer_id": model.featurizer.id,
            "views": astuple(model.featurizer.views),
            "has_parts": bool(model.split_gap(np.zeros(EMBEDDING_VALUES))),
        }
        return {"facts": json.dumps(facts), "file": model.to_bytes()}

    entry = _entry("models", key, describe)
    return cast("StyleModel", _Model(json.loads(entry["facts"]), entry["file"]))


def loaded(model: "StyleModel") -> "StyleModel":
    """The model itself, for work that copies or changes it."""
    return model.loaded if isinstance(model, _Model) else model


class _Model:
    """It answers from the cache where it can, and loads the model for anything else."""

    def __init__(self, facts: dict[str, Any], file: bytes) -> None:
        vars(self).update({name: facts[name] for name in _PLAIN_VALUES})
        self.trained_on = frozenset(facts["trained_on"])
        self.featurizer = _Featurizer(facts["featurizer_id"], Views.of(*facts["views"]), self)
        self._has_parts, self._file = facts["has_parts"], file

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loaded, name)

    @cached_property
    def loaded(self) -> "StyleModel":
        from sedd_ops.style.model import StyleModel

        return StyleModel.from_bytes(self._file)

    def split_gap(self, offset: np.ndarray) -> dict[str, float]:
        return parts.split_gap(offset) if self._has_parts else {}

    def embed_crops(self, grams: np.ndarray) -> np.ndarray:
        key = self.id, grams.shape, grams.dtype, checksum(grams.tobytes())
        entry = _entry("embedded", key, lambda: {"bytes": self.loaded.embed_crops(grams).tobytes()})
        embeddings = np.frombuffer(bytearray(entry["bytes"]), np.float32)
        return embeddings.reshape(*grams.shape[:-1], EMBEDDING_VALUES)

    def embed(self, grams: np.ndarray) -> np.ndarray:
        return self.embed_crops(grams).mean(axis=-2)


class _Featurizer:
    def __init__(self, identity: str, views: Views, model: _Model) -> None:
        self.id, self.views, self._model = identity, views, model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model.loaded.featurizer, name)


def _entry(kind: str, key: object, make: Callable[[], dict[str, object]]) -> dict[str, Any]:
    name = fingerprint(code_version(), key)
    path = user_cache() / f"v{CACHE_FORMAT}" / kind / f"{name}.parquet"
    table = recall_table(path)
    if table is None:
        table = pl.DataFrame([make()])
        with suppress(OSError):  # it only saves time
            write_table(path, table, compress=False)
    return table.row(0, named=True)
