"""The default recipe: a small head on the cached Gram vectors of training copies."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import cast

import numpy as np
import torch
from torch import nn

from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.head import FEATURES, DefaultHead
from sedd_ops.training import losses
from sedd_ops.training.copies import BROKEN, INTACT, Copy
from sedd_ops.training.geometry import DIRECTIONS, Geometry, fit_geometry
from sedd_ops.training.loop import Trained
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.model import starter_for


@dataclass(frozen=True)
class DefaultSettings:
    updates: int = 400
    batch_rounds: int = 32
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    temperature: float = 0.02
    contrastive_weight: float = 0.05
    center_weight: float = 1.0
    ranking_weight: float = 3.0
    margin: float = 0.1  # for each unit by which damage moves a crop's Gram vector
    anchor_weight: float = 0.0


FROM_SCRATCH = DefaultSettings()
FROM_STARTER = DefaultSettings(updates=100, learning_rate=5e-4, weight_decay=0, anchor_weight=2)


class DefaultTrainer:
    """The head's first layer learns as a change on whitened inputs, folded in at the end."""

    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler

    def __init__(
        self,
        copies: Sequence[np.ndarray],
        labels: list[int],
        recipe: Recipe,
        featurizer: Featurizer,
    ) -> None:
        """`copies` holds the Gram vectors of each dataset's `TrainingCopies`."""
        examples = [torch.from_numpy(c).reshape(-1, len(Copy), *c.shape[2:]) for c in copies]
        sizes, classes = torch.tensor([len(one) for one in examples]), torch.tensor(labels)
        self.featurizer = featurizer
        self.settings = settings = _settings(recipe, rounds=int(sizes.sum()))
        self.updates = settings.updates
        self.labels = classes.repeat_interleave(sizes)
        # Half of a batch is real, and the datasets of each half weigh the same.
        sides = torch.stack([self.labels == 0, self.labels > 0])
        self.chances = sides / sizes.repeat_interleave(sizes)

        geometry = fit_geometry(examples, classes > 0)
        self.whitening = geometry.whitening
        self.change = nn.Linear(DIRECTIONS, FEATURES, bias=False)
        with torch.no_grad():
            if recipe.start == "starter":
                self.head = cast(DefaultHead, starter_for(featurizer).head)
                self.change.weight.zero_()
            else:
                self.head = _new_head(geometry)
                self.change.weight.mul_(0.3)[0] = geometry.discriminant
            parts = [part for one in examples for part in one.split(64)]
            self.whitened = torch.cat([(p - self.head.centre) @ self.whitening for p in parts])
            self.features = torch.cat([self.head.features(p - self.head.centre) for p in parts])
        moves = ((part[:, BROKEN] - part[:, Copy.BASE, None]).float() for part in parts)
        self.margins = settings.margin * torch.cat([move.norm(dim=-1) for move in moves])

        layers = nn.ModuleList([self.change, self.head.hidden, self.head.output]).requires_grad_()
        self.anchors = [(weight, weight.detach().clone()) for weight in layers.parameters()]
        self.optimizer = torch.optim.AdamW(
            layers.parameters(),
            settings.learning_rate,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self._rate)

    def backpropagate(self) -> dict[str, torch.Tensor]:
        settings = self.settings
        half = settings.batch_rounds // 2
        rounds = torch.multinomial(self.chances, half, replacement=True).flatten()
        labels = self.labels[rounds]
        reading = self.head.read(self.features[rounds] + self.change(self.whitened[rounds]))
        unreality = reading.unreality
        frames = torch.cat([unreality[..., None], reading.style], dim=-1)[:, INTACT].mean(dim=2)
        contrastive = losses.contrastive_loss(
            frames.flatten(0, 1), labels.repeat_interleave(frames.shape[1]), settings.temperature
        )
        ranking = losses.ranking_loss(unreality, self.margins[rounds])
        terms = {
            "contrastive": settings.contrastive_weight * contrastive,
            "center": settings.center_weight * losses.center_loss(reading, labels),
            "origin": losses.origin_loss(reading, labels),
            "invariance": losses.invariance_loss(unreality, labels),
            "ranking": settings.ranking_weight * ranking,
        }
        if settings.anchor_weight:
            drift = torch.stack([(now - start).square().sum() for now, start in self.anchors])
            terms["anchor"] = settings.anchor_weight * drift.sum()
        torch.stack(list(terms.values())).sum().backward()
        self.latest = (frames[:, Copy.BASE].detach(), labels)
        return terms

    def result(self) -> Trained:
        with torch.no_grad():
            self.head.features.weight += self.change(self.whitening).T
        return Trained(self.featurizer, self.head, asdict(self.settings), *self.latest)

    def _rate(self, update: int) -> float:
        """A short warm-up, then half a cosine."""
        done = update / self.updates
        return min(10 * (done + 1 / self.updates), (1 + math.cos(math.pi * done)) / 2)


def _new_head(geometry: Geometry) -> DefaultHead:
    head = DefaultHead()
    head.centre.copy_(geometry.centre)
    head.look.weight.copy_(geometry.look.T)
    head.features.weight.zero_()
    head.output.weight.mul_(0.1)
    head.output.bias.zero_()
    return head


def _settings(recipe: Recipe, *, rounds: int) -> DefaultSettings:
    settings = FROM_STARTER if recipe.start == "starter" else FROM_SCRATCH
    overrides = recipe.overrides
    if epochs := overrides.pop("epochs", None):
        overrides["updates"] = math.ceil(epochs * rounds / settings.batch_rounds)
    return replace(settings, **overrides)
