"""Rebuild the starter's head from the public frames that sources.csv lists."""

import hashlib
import math
from pathlib import Path

import numpy as np
import polars as pl

from sedd_ops.base.errors import SeddError
from sedd_ops.base.files import user_cache, write_atomically
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.copies import TrainingCopies
from sedd_ops.training.default import DefaultTrainer
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.files import STARTER_SOURCES
from sedd_ops.training.starter.model import head_file
from sedd_ops.training.train import fit

STARTER_RECIPE = Recipe(start="scratch", epochs=5)
# A small dataset is drawn from more often, so each gives about this many frames' worth of copies.
FRAMES_A_DATASET = 270


def build_starter(frames_folder: Path, out: Path) -> None:
    """Check the listed frames, train on all of them, and write the head to `out`."""
    sources = pl.read_csv(STARTER_SOURCES)
    _check_files(frames_folder, sources)
    store = FeatureStore(user_cache(), default_featurizer(load_trunk_weights()))
    files = tuple(sources["file"])
    source = Source(location=str(frames_folder), layout="all", night="keep", include=files)
    folder = store.load("frames", source)
    listed = folder.frames.join(sources, left_on="frame", right_on="file").sort("frame")
    tables = listed.partition_by("dataset")
    copies = [_copies(folder.with_frames(table), store) for table in tables]
    labels = [0 if table["origin"][0] == "real" else n for n, table in enumerate(tables, 1)]
    training = fit(
        lambda: DefaultTrainer(copies, labels, STARTER_RECIPE, store.featurizer), STARTER_RECIPE
    )
    write_atomically(out, head_file(training.model))


def _check_files(folder: Path, sources: pl.DataFrame) -> None:
    for file, digest in sources.select("file", "sha256").iter_rows():
        path = folder / file
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != digest:
            raise SeddError(
                f"{path} is missing or differs from the starter's list: "
                f"fetch it from where {STARTER_SOURCES} says."
            )


def _copies(dataset: Dataset, store: FeatureStore) -> np.ndarray:
    draws = range(math.ceil(FRAMES_A_DATASET / len(dataset.frames)))
    return np.concatenate([store.copy_grams(dataset, TrainingCopies(draw)) for draw in draws])
