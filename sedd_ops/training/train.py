"""Train a style model by either recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.copies import TRAINING_COPIES
from sedd_ops.training.default import DefaultTrainer
from sedd_ops.training.fit import add_renderers, fit_to_reference, frames_fitted
from sedd_ops.training.loop import Training, run_trainer
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import AUGMENTED_FRAMES, capped
from sedd_ops.training.starter.model import starter_for

logger = logging.getLogger(__name__)


def train(
    real: Sequence[Dataset], synthetic: Sequence[Dataset], *, recipe: Recipe, store: FeatureStore
) -> Training:
    """Train on real and rendered frames, and fit the result to the real ones.

    Pass only the frames that may be trained on. The result depends on the arguments alone.
    """
    real, synthetic = ([d for d in side if len(d.frames)] for side in (real, synthetic))
    if not (real and synthetic):
        missing = "synthetic" if real else "real"
        raise SeddError(f"Training has no {missing} frames: add a {missing} dataset to train on.")
    if recipe.unused:
        logger.warning("This recipe does not use %s in [training].", ", ".join(recipe.unused))
    datasets, labels = [*real, *synthetic], [0] * len(real) + list(range(1, len(synthetic) + 1))
    if recipe.recipe == "paper":
        from sedd_ops.training.paper import PaperTrainer  # imports torchvision

        training = run_trainer(lambda: PaperTrainer(datasets, labels, recipe, store), recipe)
        frames = {dataset.name: len(dataset.frames) for dataset in datasets}
    elif recipe.start == "scratch":
        logger.warning(
            "A model trained from scratch ranks unseen cameras and renderers badly unless it has "
            'many of both. The starter may be used commercially: remove start = "scratch".'
        )
        samples = [capped(dataset, AUGMENTED_FRAMES) for dataset in datasets]
        copies = [store.copy_grams(sample, TRAINING_COPIES) for sample in samples]
        training = run_trainer(
            lambda: DefaultTrainer(copies, labels, recipe, store.featurizer), recipe
        )
        frames = {sample.name: len(sample.frames) for sample in samples}
    else:
        # The real frames serve only the fit, which may see every frame of a reference.
        datasets = list(synthetic)
        model = add_renderers(starter_for(store.featurizer), synthetic, store)
        training = Training(model, {}, recipe.model_dump(include={"recipe", "start"}))
        frames = {one.name: frames_fitted(len(one.frames), len(real)) for one in real}
        frames |= {one.name: frames_fitted(len(one.frames), 1) for one in synthetic}
    # A frame that a sample passed over is still a near copy of one that it took.
    trained_on = frozenset(value for dataset in datasets for value in dataset.frames["checksum"])
    model = fit_to_reference(replace(training.model, trained_on=trained_on), real, store)
    return replace(training, model=model, frames=frames)
