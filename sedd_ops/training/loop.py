"""The training loop that both recipes share."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.base.progress import progress_bar
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.model import StyleModel
from sedd_ops.training.recipe import Recipe

_NARROWEST_KERNEL = 1e-3


@dataclass(frozen=True)
class Trained:
    featurizer: Featurizer
    head: torch.nn.Module
    settings: dict[str, object]
    embeddings: torch.Tensor  # of some training frames
    labels: torch.Tensor  # their classes, of which 0 is real


@dataclass(frozen=True)
class Training:
    model: StyleModel
    curves: dict[str, list[float]]  # each loss, by update
    settings: dict[str, object]  # the values in effect
    frames: dict[str, int] = field(default_factory=dict)  # how many of each dataset were used


class Trainer(Protocol):
    """A recipe's side of the loop."""

    updates: int
    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler

    def backpropagate(self) -> dict[str, torch.Tensor]:
        """Leave the gradients of the next update in the parameters, and return its losses."""
        ...

    def result(self) -> Trained: ...


def run_trainer(make_trainer: Callable[[], Trainer], recipe: Recipe) -> Training:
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


def run_updates(trainer: Trainer) -> dict[str, list[float]]:
    """Train, and return each loss's curve."""
    curves = defaultdict(list)
    with progress_bar("training", trainer.updates) as advance:
        for update in range(trainer.updates):
            trainer.optimizer.zero_grad()
            losses = trainer.backpropagate()
            losses["loss"] = torch.stack(list(losses.values())).sum()
            if not losses["loss"].isfinite():
                raise SeddError(
                    f"Training diverged at update {update + 1}: raise the temperature or lower "
                    "the weights in [training]."
                )
            for name, loss in losses.items():
                curves[name].append(loss.item())
            trainer.optimizer.step()
            trainer.schedule.step()
            advance(1)
    return dict(curves)


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch and keep cuDNN deterministic, without disturbing the caller's generator."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
        torch.enable_grad(),
    ):
        torch.default_generator.manual_seed(seed)
        yield
