"""Rebuild the starter's head from the public frames that sources.csv lists."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from sedd_ops.base.files import user_cache, write_atomically
from sedd_ops.datasets.source import Source
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.copies import TrainingCopies
from sedd_ops.training.default import DefaultTrainer
from sedd_ops.training.loop import run_trainer
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter import STARTER_SOURCES
from sedd_ops.training.starter.model import head_file
from sedd_ops.training.starter.sources import download_sources, write_frames

STARTER_RECIPE = Recipe(start="scratch", seed=1, epochs=20)
# Each frame is copied several times, at other places, so that a dataset gives about this many.
_FRAMES_PER_DATASET = 125
_MOST_DRAWS = 12


def build_starter(folder: Path, out: Path) -> None:
    """Download the listed files to `folder`, train on them, and write the head to `out`."""
    sources = pl.read_csv(STARTER_SOURCES, schema_overrides={"video_frame": pl.Int64})
    download_sources(sources, folder)
    store = FeatureStore(user_cache(), default_featurizer(load_trunk_weights()))
    datasets = sources.select("dataset", "family", "origin").unique(maintain_order=True)
    with TemporaryDirectory() as frames:
        write_frames(sources, folder, Path(frames))
        copies = [_copies(Path(frames, name), store) for name in datasets["dataset"]]
    labels = [int(origin != "real") for origin in datasets["origin"]]
    families = datasets["family"].to_list()
    training = run_trainer(
        lambda: DefaultTrainer(copies, labels, STARTER_RECIPE, store.featurizer, families),
        STARTER_RECIPE,
    )
    write_atomically(out, head_file(training.model))


def _copies(folder: Path, store: FeatureStore) -> np.ndarray:
    dataset = store.load(folder.name, Source(location=str(folder), layout="all", night="keep"))
    draws = range(min(math.ceil(_FRAMES_PER_DATASET / len(dataset.frames)), _MOST_DRAWS))
    return np.concatenate([store.copy_grams(dataset, TrainingCopies(draw)) for draw in draws])
