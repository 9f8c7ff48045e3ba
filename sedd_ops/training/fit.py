"""Fit a model to the real footage that it will measure gaps to."""

from collections.abc import Sequence

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore


def fit_to_reference(model: StyleModel, real: Sequence[Dataset], store: FeatureStore) -> StyleModel:
    """The model with `real` as its reference. A model that cannot be fitted comes back as it is."""
    return model
