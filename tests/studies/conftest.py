from dataclasses import replace

import polars as pl
import pytest

from sedd_ops.datasets.source import Source
from sedd_ops.studies.catalogue import run_study
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.style.compute import Compute
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.model import starter_model


@pytest.fixture(scope="package")
def model():
    return starter_model(load_trunk_weights())


@pytest.fixture(scope="package")
def store(model, tmp_path_factory):
    return FeatureStore(tmp_path_factory.mktemp("features"), model.featurizer, Compute(threads=1))


@pytest.fixture(scope="package")
def cut(store, footage):
    """A dataset of `footage`, cut down to as many frames as each split is given."""

    def make(folder, role, *, name=None, origin=None, family=None, **splits):
        dataset = store.load(name or folder, Source(location=str(footage / folder), night="keep"))
        labels = [split for split, count in splits.items() for _ in range(count)]
        frames = dataset.frames.head(len(labels)).with_columns(split=pl.Series(labels))
        return StudyDataset(dataset.with_frames(frames), role, origin, family)

    return make


@pytest.fixture(scope="package")
def run(model, store):
    def run(name, datasets, *, trained_on=(), weights=None, max_frames=None, **recipe):
        return run_study(
            name,
            datasets,
            recipe=Recipe(**recipe),
            store=store,
            model=replace(model, trained_on=frozenset(trained_on)),
            weights=weights,
            max_frames=max_frames,
        )

    return run
