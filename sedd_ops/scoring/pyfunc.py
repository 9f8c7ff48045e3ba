"""A model version as `mlflow.pyfunc` loads it, with no pickle.

Every registered version names this module, so it must keep its path.
"""

from pathlib import Path
from typing import Any

import numpy as np

from sedd_ops.datasets.listing import list_frames
from sedd_ops.datasets.reading import read_pixels
from sedd_ops.datasets.source import Source
from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine
from sedd_ops.style.model import StyleModel
from sedd_ops.style.views import view_seed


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
        self._engine = Engine(model.featurizer, Compute())

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """Paths or URLs of images, in a list, array or column, to float32 (frames, 64)."""
        paths = np.asarray(model_input, dtype=object).ravel()
        embeddings = [row for path in paths for row in self._embed(str(path))]
        return np.array(embeddings, np.float32).reshape(-1, EMBEDDING_VALUES)

    def _embed(self, path: str) -> list[np.ndarray]:
        source, views = Source(location=path, layout="all"), self._model.featurizer.views
        return [
            self._model.embed(self._engine(views.cut(pixels, view_seed(frame)))[None])[0]
            for frame, pixels in read_pixels(source, list_frames(source).frames)
        ]


def _load_pyfunc(path: str) -> FrameEmbedder:
    return FrameEmbedder(StyleModel.from_bytes(Path(path).read_bytes()))
