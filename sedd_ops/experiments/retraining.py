"""Models that a study trains for itself and then throws away."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.experiments.parts import checksums, embed, without
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.studies.folds import Subject
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import capped
from sedd_ops.training.train import train

# Frames a training, by recipe. The paper's runs the trunk forwards and backwards on every one.
TRAINING_BUDGET = {"default": 320, "paper": 48}


@dataclass(frozen=True)
class Retrained:
    reference: Reference
    sets: list[EmbeddedSet]
    settings: dict[str, object]


@dataclass(frozen=True)
class Retraining:
    """Trains on the train splits of two sides, and embeds other frames."""

    real: Sequence[Subject]
    synthetic: Sequence[Subject]
    cap: int
    measured_to: Sequence[Dataset]
    scored: Sequence[Dataset]

    def run(self, recipe: Recipe, store: FeatureStore) -> Retrained:
        # The starter was trained with both losses, and perhaps on the very datasets to be scored.
        recipe = recipe.model_copy(update={"start": "scratch"})
        real, synthetic = self._trainable(self.real), self._trainable(self.synthetic)
        training = train(real, synthetic, recipe=recipe, store=store)
        with TemporaryDirectory() as folder:
            # What a tuned trunk extracts is of no later use, so it stays out of the cache.
            if training.model.featurizer.id != store.featurizer.id:
                store = FeatureStore(Path(folder), training.model.featurizer, store.compute)
            reference, sets = embed(self.measured_to, self.scored, training.model, store)
        return Retrained(reference, sets, training.settings)

    def _trainable(self, subjects: Sequence[Subject]) -> list[Dataset]:
        scored = checksums([*self.measured_to, *self.scored])
        parts = [without(subject.training_part, scored) for subject in subjects]
        if not any(len(part.frames) for part in parts):
            names = ", ".join(subject.name for subject in subjects)
            raise SeddError(f"No frames of {names} can be spared for training: add more frames.")
        return [capped(part, self.cap) for part in parts if len(part.frames)]
