"""The default recipe from scratch: a linear metric in closed form, then a small damage network."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.head import DIRECTIONS, FEATURES, DefaultHead, damage_part, rendering_part
from sedd_ops.training.copies import BROKEN, INTACT, ROUNDS, STORED_OTHERWISE, Copy
from sedd_ops.training.fit import unfitted_head
from sedd_ops.training.geometry import find_components, fit_geometry
from sedd_ops.training.loop import Trained
from sedd_ops.training.recipe import Recipe

_RIDGE = 0.003  # of the damage network's inputs
_LOGIT_SCALE = 3.0
_SUMMARY_ROUNDS = 256  # for the bandwidth and the hidden layer's moment


@dataclass(frozen=True)
class DefaultSettings:
    updates: int = 400
    batch_rounds: int = 32
    learning_rate: float = 3e-3
    weight_decay: float = 0.1
    noise: float = 0.3  # added to the whitened inputs
    camera_noise: float = 0.8  # the same, along the directions in which datasets differ
    intact_weight: float = 4.5
    ranking_weight: float = 4.0
    hiding_weight: float = 6.0
    invariance_weight: float = 0.03
    margin: float = 0.1  # by which a veil or a fault should raise a rendered crop


class DefaultTrainer:
    """The damage network's first layer learns on whitened inputs, and is folded in at the end."""

    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler

    def __init__(
        self,
        copies: Sequence[np.ndarray],
        labels: Sequence[int],
        recipe: Recipe,
        featurizer: Featurizer,
        weights: Sequence[float] | None = None,
    ) -> None:
        """`copies` holds the Gram vectors of each dataset's `TrainingCopies`; label 0 is real.

        Real and rendered weigh the same, and `weights` divides each side among its datasets.
        """
        self.featurizer = featurizer
        grams = [torch.from_numpy(one).unflatten(1, (ROUNDS, len(Copy))) for one in copies]
        is_rendered = torch.tensor(labels) > 0
        shares = torch.tensor(weights or [1.0] * len(copies))
        for side in (is_rendered, ~is_rendered):
            shares[side] /= 2 * shares[side].sum()
        self.components = components = find_components(grams)
        datasets = [components.project(one) for one in grams]
        geometry = fit_geometry(datasets, is_rendered, shares)

        head = DefaultHead().requires_grad_(False)
        head.centre.copy_(components.centre + components.axes @ geometry.real_mean)
        head.whitening.copy_(components.axes @ geometry.whitening)
        head.rendered_means[0] = (geometry.rendered_mean - geometry.real_mean) @ geometry.whitening
        head.camera.weight.copy_((components.axes @ geometry.camera).T)
        self.head = unfitted_head(head.state_dict())

        sizes = torch.tensor([ROUNDS * len(one) for one in datasets])
        self.labels = torch.tensor(labels).repeat_interleave(sizes)
        self.chances = (shares / sizes).repeat_interleave(sizes)
        self.base_grams = torch.cat([one[:, :, Copy.BASE] for one in grams]).flatten(0, 1)
        means = torch.cat([one[:, :, Copy.BASE].mean(dim=(0, 2)) for one in datasets])
        rounds = torch.cat(datasets).flatten(0, 1).sub_(geometry.real_mean)
        self.rendering = rendering_part(rounds @ (self.head.axes.weight[0] @ components.axes))
        self.settings = _settings(recipe, rounds=len(rounds))
        self.visibility = _visibility(rounds, components.variances)
        self.scales = (components.variances + _RIDGE).rsqrt()
        self.inputs = rounds.mul_(self.scales)
        self.cameras = means * self.scales / math.sqrt(len(means))

        self.updates = self.settings.updates
        self.features = nn.Linear(DIRECTIONS, FEATURES)
        layers = nn.ModuleList([self.features, self.head.hidden, self.head.damage]).requires_grad_()
        self.optimizer = torch.optim.AdamW(
            layers.parameters(),
            self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self._rate)

    def backpropagate(self) -> dict[str, torch.Tensor]:
        settings = self.settings
        rounds = torch.multinomial(self.chances, settings.batch_rounds, replacement=True)
        inputs = self.inputs[rounds]
        # The copies of a crop share their noise, so that they can still be compared.
        cameras = torch.randn(len(rounds), 1, 1, len(self.cameras)) @ self.cameras
        inputs += settings.noise * torch.randn_like(inputs[:, :1]) + settings.camera_noise * cameras
        hidden = self.head.activations(self.features(inputs))
        logits = _LOGIT_SCALE * self.head.damage(hidden)[..., 0]
        is_rendered = self.labels[rounds] > 0
        losses = damage_losses(
            logits, self.rendering[rounds], self.visibility[rounds], is_rendered, settings
        )
        torch.stack(list(losses.values())).sum().backward()
        return losses

    @torch.no_grad()
    def result(self) -> Trained:
        head = self.head
        head.features.weight.copy_(self.features.weight * self.scales @ self.components.axes.T)
        head.features.bias.copy_(self.features.bias)
        for parameter in head.damage.parameters():
            parameter.mul_(_LOGIT_SCALE)
        rounds = torch.multinomial(self.chances, _SUMMARY_ROUNDS, replacement=True)
        hidden = head.activations(self.features(self.inputs[rounds])).flatten(0, -2)
        hidden = functional.pad(hidden, (0, 1), value=1)
        ridge = 0.01 * torch.eye(hidden.shape[1])
        head.hidden_moment.copy_(hidden.T @ hidden / len(hidden) + ridge)
        embeddings = head(self.base_grams[rounds].float()).mean(dim=1)
        return Trained(
            self.featurizer, head, asdict(self.settings), embeddings, self.labels[rounds]
        )

    def _rate(self, update: int) -> float:
        """A short warm-up, then half a cosine."""
        done = update / self.updates
        return min(10 * (done + 1 / self.updates), (1 + math.cos(math.pi * done)) / 2)


def damage_losses(
    logits: torch.Tensor,
    rendering: torch.Tensor,
    visibility: torch.Tensor,
    is_rendered: torch.Tensor,
    settings: DefaultSettings,
) -> dict[str, torch.Tensor]:
    """Values are (rounds, copies, crops), with copies as in `Copy`."""
    alarms = functional.softplus(logits + 1)
    # Haze on a camera is weather. On a render it may count as damage, for the signs that it hides.
    false_alarms = alarms[:, INTACT].mean() + (alarms[:, Copy.VEILED].T * ~is_rendered).mean() / 3
    misses = (visibility * functional.softplus(1 - logits))[:, BROKEN].mean() / 2

    total = rendering + damage_part(logits, rendering)
    # Detached, or the losses could be met by making what came before look better.
    before = total.detach()
    falls = (before[:, Copy.DAMAGED] + 0.05 - total[:, Copy.WORSE]).relu()
    falls = falls + (before[:, Copy.WORSE] - total[:, Copy.DAMAGED_AGAIN]).relu()
    hidden = (
        (before[:, Copy.BASE, None] + settings.margin - total[:, Copy.VEILED :])
        .relu()
        .mean(dim=(1, 2))
    )
    shifts = logits[:, STORED_OTHERWISE] - logits[:, Copy.BASE, None]
    return {
        "intact": settings.intact_weight * false_alarms,
        "damaged": misses,
        "ranking": settings.ranking_weight * falls.mean(),
        "hiding": settings.hiding_weight * (hidden * is_rendered).mean(),
        "invariance": settings.invariance_weight * shifts.square().mean(),
    }


def _visibility(rounds: torch.Tensor, variances: torch.Tensor) -> torch.Tensor:
    """Near 1 for a copy that moved further than intact ones do, and near 0 for one that did not.

    Blurring a clear sky does nothing to it, and the network should not learn to call that damage.
    """
    scales = (variances + 10 * _RIDGE).rsqrt()
    moves = torch.cat([((part - part[:, :1]) * scales).norm(dim=-1) for part in rounds.split(64)])
    usual = moves[:, Copy.JPEG : Copy.VEILED].flatten().quantile(0.75).clamp_min(1e-3)
    return 1 - torch.exp(-((moves / usual) ** 4))


def _settings(recipe: Recipe, *, rounds: int) -> DefaultSettings:
    settings = DefaultSettings()
    if recipe.epochs is None:
        return settings
    return replace(settings, updates=math.ceil(recipe.epochs * rounds / settings.batch_rounds))
