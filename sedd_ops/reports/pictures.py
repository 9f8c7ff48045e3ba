"""What the reports show of single frames, served from the cache."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.views import view_seed

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore


PAGE_BYTES = 7_500_000


class Pictures(Protocol):
    """What the cache holds of each frame. No image is read for a report."""

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        """JPEG bytes, or None where there is no picture."""

    def crops(self, dataset: str, frames: Sequence[str]) -> tuple[np.ndarray, np.ndarray] | None:
        """Boxes (frames, crops, 4) as top, left, bottom and right shares, and their embeddings."""

    def dropped_as_night(self, dataset: str) -> list[str]:
        """The frames that the night filter left out."""


@dataclass(frozen=True)
class CachedPictures:
    store: "FeatureStore"
    model: "StyleModel"
    # None for a dataset of which only embeddings are at hand, as in a frozen reference.
    find: Callable[[str], Dataset | None]

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        rows = self._rows(dataset, frames)
        return [None] * len(frames) if rows is None else self.store.thumbnails(rows.table)

    def crops(self, dataset: str, frames: Sequence[str]) -> tuple[np.ndarray, np.ndarray] | None:
        if (rows := self._rows(dataset, frames)) is None:
            return None
        featurizer = self.model.featurizer
        grams = self.store.with_featurizer(featurizer).grams(rows)
        boxes = [
            featurizer.views.boxes(height, width, view_seed(frame))
            for frame, height, width in rows.table.select("frame", "height", "width").iter_rows()
        ]
        return np.stack(boxes), self.model.embed_crops(grams)

    def dropped_as_night(self, dataset: str) -> list[str]:
        found = self.find(dataset)
        return found.table.filter(excluded="night")["frame"].to_list() if found else []

    def _rows(self, dataset: str, frames: Sequence[str]) -> Dataset | None:
        if not frames or (found := self.find(dataset)) is None:
            return None
        wanted = pl.DataFrame({"frame": frames}, schema={"frame": pl.String})
        rows = wanted.join(found.table, on="frame", maintain_order="left")
        # A frozen reference may share its name with a dataset that holds other frames.
        return found.with_frames(rows) if len(rows) == len(frames) else None


class Album:
    """Hands out one page's pictures as data URLs, and stops when the page would grow too large."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures = pictures
        self._room = PAGE_BYTES

    def urls(self, dataset: str, frames: Sequence[str]) -> list[str | None]:
        if not frames:
            return []
        return [self._url(jpeg) for jpeg in self._pictures.thumbnails(dataset, frames)]

    def _url(self, jpeg: bytes | None) -> str | None:
        url = "data:image/jpeg;base64," + base64.b64encode(jpeg or b"").decode()
        if not jpeg or len(url) > self._room:
            return None
        self._room -= len(url)
        return url


def evenly(count: int, most: int) -> list[int]:
    """At most `most` positions, spread over `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
