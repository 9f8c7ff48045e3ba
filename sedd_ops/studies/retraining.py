"""Models that a study fits or trains for itself and then throws away."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.train import train

# Frames per training, by recipe. The paper's runs the trunk forwards and backwards on every one.
TRAINING_BUDGET = {"default": 320, "paper": 48}


@dataclass(frozen=True)
class Retrained:
    yardstick: Yardstick
    store: FeatureStore  # the one to embed with
    settings: dict[str, object]  # the recipe's values in effect
    updates: int


def fitted_yardstick(model: StyleModel, real: Sequence[Dataset], store: FeatureStore) -> Yardstick:
    """The yardstick that a user gets from this model and this reference."""
    return Yardstick.from_datasets(fit_to_reference(model, real, store), real, store)


@contextmanager
def retrain(
    real: Sequence[Dataset],
    synthetic: Sequence[Dataset],
    *,
    measured_to: Sequence[Dataset],
    recipe: Recipe,
    store: FeatureStore,
) -> Iterator[Retrained]:
    """Train on `real` against `synthetic`, and yield the new model's yardstick."""
    training = train(real, synthetic, recipe=recipe, store=store)
    with TemporaryDirectory() as folder:
        # What a tuned trunk extracts is of no later use, so it stays out of the cache.
        if training.model.featurizer.id != store.featurizer.id:
            store = FeatureStore(Path(folder), training.model.featurizer, store.compute)
        yardstick = fitted_yardstick(training.model, measured_to, store)
        updates = max(map(len, training.curves.values()), default=0)
        yield Retrained(yardstick, store, training.settings, updates)
