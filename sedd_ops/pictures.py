"""What the reports show of single frames, served from the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.views import view_seed

if TYPE_CHECKING:
    from sedd_ops.style.model import StyleModel
    from sedd_ops.style.store import FeatureStore


@dataclass(frozen=True)
class CachedPictures:
    store: "FeatureStore"
    model: "StyleModel"
    # None for a dataset of which only embeddings are at hand, as in a frozen reference.
    find: Callable[[str], Dataset | None]

    def thumbnails(self, dataset: str, frames: Sequence[str]) -> list[bytes | None]:
        if (found := self.find(dataset)) is None:
            return [None] * len(frames)
        return self.store.thumbnails(_rows(found, frames))

    def crops(self, dataset: str, frames: Sequence[str]) -> tuple[np.ndarray, np.ndarray] | None:
        if (found := self.find(dataset)) is None or not frames:
            return None
        rows, featurizer = _rows(found, frames), self.model.featurizer
        grams = self.store.with_featurizer(featurizer).grams(found.with_frames(rows))
        boxes = [
            featurizer.views.boxes(height, width, view_seed(frame))
            for frame, height, width in rows.select("frame", "height", "width").iter_rows()
        ]
        return np.stack(boxes), self.model.embed_crops(grams)

    def dropped_as_night(self, dataset: str) -> list[str]:
        found = self.find(dataset)
        return found.table.filter(excluded="night")["frame"].to_list() if found else []


def _rows(dataset: Dataset, frames: Sequence[str]) -> pl.DataFrame:
    wanted = pl.DataFrame({"frame": frames}, schema={"frame": pl.String})
    return wanted.join(dataset.table, on="frame", maintain_order="left")
