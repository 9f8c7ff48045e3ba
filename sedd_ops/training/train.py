"""Train a style model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.starter.model import starter_for
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.training.copies import TRAINING_COPIES
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.sample import augmented_sample


@dataclass(frozen=True)
class Training:
    model: StyleModel
    curves: dict[str, list[float]]
    settings: dict[str, object]


def train(
    real: Sequence[Dataset], synthetic: Sequence[Dataset], *, recipe: Recipe, store: FeatureStore
) -> Training:
    """Pull real frames to the origin and each synthetic dataset to a point of its own."""
    datasets = [d.with_frames(augmented_sample(d.frames)) for d in (*real, *synthetic)]
    grams = [torch.from_numpy(store.copy_grams(d, TRAINING_COPIES)[:, :3]) for d in datasets]
    model = starter_for(store.featurizer)
    targets = torch.cat([torch.zeros(len(real), 64), torch.eye(64)[: len(synthetic)]])
    optimizer = torch.optim.AdamW(model.head.requires_grad_().parameters(), 1e-4)
    generator, losses = torch.Generator().manual_seed(recipe.seed), []
    for _ in range(30):
        batch = torch.stack([g[torch.randint(len(g), (8,), generator=generator)] for g in grams])
        loss = (model.head(batch.float()).mean((2, 3)) - targets[:, None]).square().sum(2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    trained_on = frozenset(c for d in datasets for c in d.frames["checksum"])
    return Training(replace(model, trained_on=trained_on), {"loss": losses}, recipe.model_dump())
