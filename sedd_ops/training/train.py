"""Train a style model by either recipe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.copies import TRAINING_COPIES
from sedd_ops.training.default import DefaultTrainer
from sedd_ops.training.loop import Trainer, repeatable, run_updates
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import AUGMENTED_FRAMES, capped

_NARROWEST_KERNEL = 1e-3


@dataclass(frozen=True)
class Training:
    model: StyleModel
    curves: dict[str, list[float]]  # each loss, by update
    settings: dict[str, object]  # the values in effect
    frames: dict[str, int] = field(default_factory=dict)  # how many of each dataset were used


def train(
    real: Sequence[Dataset], synthetic: Sequence[Dataset], *, recipe: Recipe, store: FeatureStore
) -> Training:
    """Real datasets share one class and each synthetic one has its own.

    Pass only the frames that may be trained on. The result depends on the arguments alone.
    """
    real, synthetic = ([d for d in side if len(d.frames)] for side in (real, synthetic))
    if not (real and synthetic):
        missing = "synthetic" if real else "real"
        raise SeddError(f"Training has no {missing} frames: add a {missing} dataset to train on.")
    datasets, labels = [*real, *synthetic], [0] * len(real) + list(range(1, len(synthetic) + 1))
    if recipe.recipe == "paper":
        from sedd_ops.training.paper import PaperTrainer  # imports torchvision

        training = fit(lambda: PaperTrainer(datasets, labels, recipe, store), recipe)
    else:
        datasets = [capped(dataset, AUGMENTED_FRAMES) for dataset in datasets]
        copies = [store.copy_grams(dataset, TRAINING_COPIES) for dataset in datasets]
        training = fit(lambda: DefaultTrainer(copies, labels, recipe, store.featurizer), recipe)
    # A frame that the sample passed over is still a near copy of one that it took.
    trained_on = frozenset(value for d in (*real, *synthetic) for value in d.frames["checksum"])
    frames = {dataset.name: len(dataset.frames) for dataset in datasets}
    return replace(training, model=replace(training.model, trained_on=trained_on), frames=frames)


def fit(make_trainer: Callable[[], Trainer], recipe: Recipe) -> Training:
    with repeatable(recipe.seed):
        trainer = make_trainer()
        curves = run_updates(trainer)
    trained = trainer.result()
    bandwidth = kernel_bandwidth(trained.embeddings, trained.labels)
    model = StyleModel(trained.featurizer, trained.head, bandwidth, recipe.recipe)
    chosen = recipe.model_dump(include={"recipe", "seed", "start"})
    return Training(model, curves, chosen | trained.settings | {"bandwidth": bandwidth})


def kernel_bandwidth(embeddings: torch.Tensor, labels: torch.Tensor) -> float:
    """The median distance from a real frame to a rendered one.

    SEDD2 then spends its range on the gaps that matter, at whatever scale a model embeds.
    """
    distances = torch.cdist(embeddings[labels == 0], embeddings[labels > 0])
    return max(float(distances.median()), _NARROWEST_KERNEL)
