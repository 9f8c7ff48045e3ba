"""A model version as `mlflow.pyfunc` loads it, with no pickle.

Every registered version names this module, so it must keep its path.
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.secrets import redact
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import frame_addresses
from sedd_ops.datasets.storage.locations import address_of
from sedd_ops.scoring.inputs import as_source
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore


def flavour_file(model_file: str) -> bytes:
    """The `MLmodel` file that stands beside the weights."""
    from mlflow.models import Model, ModelSignature
    from mlflow.types import Schema, TensorSpec

    embeddings = TensorSpec(np.dtype(np.float32), (-1, EMBEDDING_VALUES))
    model = Model(signature=ModelSignature(outputs=Schema([embeddings])))
    model.add_flavor("python_function", loader_module=__name__, data=model_file)
    return model.to_yaml().encode()


class FrameEmbedder:
    def __init__(self, model: StyleModel) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """Paths or URLs of images, in a list, array or column, to float32 (frames, 64)."""
        paths = [str(path) for path in np.asarray(model_input, dtype=object).ravel()]
        if not paths:
            return np.empty((0, EMBEDDING_VALUES), np.float32)
        source = as_source(paths, {"layout": "all", "night": "keep"}, "predict")
        # The pipeline's own route, with a cache that a server does not have to keep.
        with tempfile.TemporaryDirectory(prefix="sedd-") as cache:
            store = FeatureStore(Path(cache), self._model.featurizer)
            dataset = store.load("predict", source)
            return store.embed(dataset.with_frames(_rows_of(paths, dataset)), self._model)


def _rows_of(paths: list[str], dataset: Dataset) -> pl.DataFrame:
    """One row per path, in order, although a dataset is sorted and leaves out duplicates."""
    table = dataset.table
    positions = {address: i for i, address in enumerate(frame_addresses(dataset.source, table))}
    rows = []
    for address in (redact(address_of(path)) for path in paths):
        row = positions.get(address)
        fault = "not an image" if row is None else table["error"][row]
        if row is None or fault:
            raise SeddError(f"{address} cannot be embedded ({fault}): give one image per path.")
        rows.append(row)
    return table[rows].with_columns(excluded=pl.lit(None, pl.String))


def _load_pyfunc(path: str) -> FrameEmbedder:
    return FrameEmbedder(StyleModel.from_bytes(Path(path).read_bytes()))
