"""Reading a dataset again at another size or in another codec, to compare like with like."""

import io
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np
import polars as pl
from PIL import Image

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.facts import decode_frame
from sedd_ops.datasets.reading import read_frames
from sedd_ops.style.views import Views
from sedd_ops.training.camera import h264, jpeg

if TYPE_CHECKING:  # these load torch
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore

USUAL_CRF = 23
FRAMES_AT_ONCE = 2000  # bounds the Gram vectors in memory


@dataclass(frozen=True)
class Conversion:
    """One copy of a frame, shrunk and then compressed."""

    scale: float
    codec: str | None
    quality: int  # of a JPEG

    @property
    def id(self) -> str:
        return fingerprint("conversion", self.scale, self.codec, self.quality)

    @property
    def count(self) -> int:
        return 1

    def __call__(self, pixels: np.ndarray, views: Views, seed: int) -> np.ndarray:
        if self.scale != 1:
            size = [max(round(side * self.scale), 1) for side in pixels.shape[1::-1]]
            pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        if self.codec == "jpeg":
            pixels = jpeg(pixels, self.quality)
        elif self.codec == "video":
            pixels = h264(pixels, USUAL_CRF)
        return views.cut(pixels, seed)[None]


@dataclass(frozen=True)
class DatasetFiles:
    """A dataset's files as the gate asks for them. They may have expired since they were read."""

    dataset: Dataset
    store: "FeatureStore"
    model: "StyleModel"

    def jpeg_quality(self, frames: pl.DataFrame) -> int | None:
        first = frames.filter(pl.col("codec") == "jpeg").head(1)
        try:
            payload, *_ = read_frames(self.dataset.source, first)
            if not isinstance(payload.content, bytes):
                return None
            coarseness = _coarseness(payload.content)
        except (SeddError, OSError):
            return None
        return min(range(1, 101), key=lambda quality: abs(_coarseness_at(quality) - coarseness))

    def level_step(self, frames: pl.DataFrame) -> float | None:
        try:
            decoded = (decode_frame(one)[1] for one in read_frames(self.dataset.source, frames))
            steps = [_level_step(pixels) for pixels in decoded if pixels is not None]
        except (SeddError, OSError):
            return None
        return float(np.median(steps)) if steps else None

    def embed_as(
        self, frames: pl.DataFrame, *, scale: float, codec: str | None, quality: int
    ) -> np.ndarray | None:
        store = self.store.with_featurizer(self.model.featurizer)
        conversion = Conversion(scale, codec, quality)
        parts = map(self.dataset.with_frames, frames.iter_slices(FRAMES_AT_ONCE))
        try:
            embeddings = [
                self.model.embed(store.copy_grams(one, conversion)[:, 0]) for one in parts
            ]
        except SeddError:
            return None
        return np.concatenate(embeddings)


def _level_step(pixels: np.ndarray) -> float:
    """The mean step between the levels in use, without the extreme 1% at either end."""
    steps = []
    for channel in range(3):
        counts = np.bincount(pixels[::2, ::2, channel].ravel())
        low, high = np.searchsorted(np.cumsum(counts), np.array([0.01, 0.99]) * counts.sum())
        steps.append((high - low) / max(np.count_nonzero(counts[low : high + 1]) - 1, 1))
    return float(np.mean(steps))


def _coarseness(content: bytes) -> int:
    """The sum of a JPEG's steps for luma."""
    return sum(getattr(Image.open(io.BytesIO(content)), "quantization", {}).get(0, ()))


@cache
def _coarseness_at(quality: int) -> int:
    sample = np.zeros((8, 8), np.uint8)
    return _coarseness(
        cv2.imencode(".jpg", sample, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    )
