"""One store for these tests, so that each frame's copies are made once."""

from functools import cache

import numpy as np

from sedd_ops.base.files import user_cache
from sedd_ops.datasets.source import Source
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights


@cache
def shared_store():
    return FeatureStore(user_cache(), default_featurizer(load_trunk_weights()))


def load(folder, most=None):
    source = Source(location=str(folder), night="keep", max_frames=most)
    return shared_store().load(folder.name, source)


def offsets(model, reference, datasets):
    centre, *others = (shared_store().embed(d, model).mean(0) for d in (reference, *datasets))
    return np.array(others) - centre


def gaps(model, reference, datasets):
    return np.linalg.norm(offsets(model, reference, datasets), axis=1)
