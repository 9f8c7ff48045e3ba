"""From a sifted dataset and its embeddings to the set that the measures take."""

import numpy as np
import polars as pl

from sedd_ops.datasets.account import tally
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.gap.sets import EmbeddedSet

EMBEDDING_VALUES = 64


def embedded_set(dataset: Dataset, embeddings: np.ndarray) -> EmbeddedSet:
    lost = dataset.table.filter(pl.col("excluded").is_not_null())
    return EmbeddedSet(
        dataset.name,
        dataset.frames,
        embeddings,
        lost=tally(lost["excluded"]),
        lost_blank=int(lost["blank"].sum()),
    )
