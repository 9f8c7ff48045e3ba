"""The default recipe from scratch: a linear metric in closed form, then small damage networks."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style.devices import choose_dtype
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.head import (
    DIRECTIONS,
    NETWORKS,
    DamageNetwork,
    DefaultHead,
    damage_part,
    rendering_part,
)
from sedd_ops.training.copies import BROKEN, INTACT, STORED_OTHERWISE, VEILS, Copy, Round
from sedd_ops.training.examples import Batch, Examples
from sedd_ops.training.fit import unfitted_head
from sedd_ops.training.geometry import Moments, find_components, side_shares
from sedd_ops.training.loop import Trained
from sedd_ops.training.recipe import Recipe

_OUTPUT_SCALES = torch.tensor([3.0, 1.0])  # logits have further to go than severities
_SUMMARY_ROUNDS = 256  # for the bandwidth and the hidden layer's moment
# These copies hide the most of rendering, so they count for more than the others' 1.
_EMPHASIS = {Copy.SOFTENED: 2.0, Copy.GHOSTED: 1.5, Copy.DISCOLOURED: 4.0}


@dataclass(frozen=True)
class DefaultSettings:
    updates: int = 400
    batch_rounds: int = 24
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    intact_weight: float = 11.0
    ranking_weight: float = 8.0
    hiding_weight: float = 16.0
    invariance_weight: float = 12.0
    margin: float = 0.1  # by which a fault should raise a rendered frame


class DefaultTrainer:
    """The damage networks learn apart, on whitened inputs. That is folded in at the end."""

    optimizer: torch.optim.Optimizer
    schedule: torch.optim.lr_scheduler.LRScheduler

    def __init__(
        self,
        copies: Sequence[np.ndarray],
        labels: Sequence[int],
        recipe: Recipe,
        featurizer: Featurizer,
        families: Sequence[str] | None = None,
    ) -> None:
        """`copies` holds the Gram vectors of each dataset's `TrainingCopies`; label 0 is real.

        Without `families`, each dataset is a family of its own.
        """
        self.featurizer = featurizer
        grams = [torch.from_numpy(one).unflatten(1, (len(Round), len(Copy))) for one in copies]
        self.base_grams = torch.cat([one[:, :, Copy.BASE] for one in grams]).flatten(0, 1)
        is_rendered = torch.tensor(labels) > 0
        names = np.array(families or range(len(copies)))
        is_related = torch.from_numpy(names[:, None] == names)
        # Four datasets of one engine teach more than one does, but not four times as much.
        weights = is_related.sum(dim=1).rsqrt()

        self.components = components = find_components(grams)
        datasets = [components.project(one) for one in grams]
        moments = Moments(datasets, is_rendered)
        geometry = moments.geometry(weights)
        head, whitening = DefaultHead().requires_grad_(False), geometry.whitening()
        head.centre.copy_(components.centre + components.axes @ geometry.real_mean)
        head.whitening.copy_(components.axes @ whitening)
        head.rendered_means[0] = (geometry.rendered_mean - geometry.real_mean) @ whitening
        head.camera.weight.copy_((components.axes @ geometry.camera_axes()).T)
        self.head = unfitted_head(head.state_dict())

        def axis_without(family: torch.Tensor) -> torch.Tensor:
            has_both_sides = len(is_rendered[~family].unique()) == 2
            return moments.geometry(weights * ~family if has_both_sides else weights).render_axis()

        self.examples = Examples(
            [one.sub_(geometry.real_mean) for one in datasets],
            components.variances,
            is_rendered,
            side_shares(weights, is_rendered),
            geometry.render_axis(),
            [axis_without(family) for family in is_related],
        )
        self.settings = _settings(recipe, rounds=len(self.examples))
        self.updates = self.settings.updates
        self.networks = [DamageNetwork(DIRECTIONS) for _ in range(NETWORKS)]
        self.optimizer = torch.optim.AdamW(
            nn.ModuleList(self.networks).parameters(),
            self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self._rate)

    def backpropagate(self) -> dict[str, torch.Tensor]:
        each = [self._backpropagate(network) for network in self.networks]
        return {name: torch.stack([one[name] for one in each]).mean() for name in each[0]}

    def _backpropagate(self, network: DamageNetwork) -> dict[str, torch.Tensor]:
        batch = self.examples.draw(self.settings.batch_rounds)
        is_fast = choose_dtype("auto", batch.inputs.device) == torch.bfloat16
        with torch.autocast("cpu", torch.bfloat16, enabled=is_fast):
            hidden = network(batch.inputs)
        logits, severities = (network.output(hidden.float()) * _OUTPUT_SCALES).split(1, dim=-1)
        rendering = rendering_part(batch.scores[..., None])
        totals = rendering + damage_part(logits, severities, rendering)
        losses = damage_losses(logits[..., 0], totals.mean(dim=(2, 3)), batch, self.settings)
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        return losses

    @torch.no_grad()
    def result(self) -> Trained:
        head, examples = self.head, self.examples
        rounds = examples.choose(_SUMMARY_ROUNDS)
        to_inputs = examples.scales[:, None] * self.components.axes.T
        for trained, network in zip(self.networks, head.networks, strict=True):
            hidden = trained(examples.inputs(rounds)).flatten(0, -2)
            hidden = functional.pad(hidden, (0, 1), value=1)
            ridge = 0.01 * torch.eye(hidden.shape[1])
            folded = {
                "features.weight": trained.features.weight @ to_inputs,
                "output.weight": trained.output.weight * _OUTPUT_SCALES[:, None],
                "output.bias": trained.output.bias * _OUTPUT_SCALES,
                "hidden_moment": hidden.T @ hidden / len(hidden) + ridge,
            }
            network.load_state_dict(trained.state_dict() | folded)
        embeddings = head(self.base_grams[rounds].float()).mean(dim=1)
        labels = examples.is_rendered[rounds].long()
        return Trained(self.featurizer, head, asdict(self.settings), embeddings, labels)

    def _rate(self, update: int) -> float:
        """A short warm-up, then half a cosine."""
        done = update / self.updates
        return min(10 * (done + 1 / self.updates), (1 + math.cos(math.pi * done)) / 2)


def damage_losses(
    logits: torch.Tensor, totals: torch.Tensor, batch: Batch, settings: DefaultSettings
) -> dict[str, torch.Tensor]:
    """`logits` are (rounds, copies, crops), and `totals` each frame's rendering plus damage."""
    emphasis = torch.tensor([_EMPHASIS.get(copy, 1.0) for copy in Copy])
    alarms = functional.softplus(logits + 1)
    # Haze on a camera is weather. On a render it may count as damage, for the signs that it hides.
    weather = (alarms[:, VEILS].mean(dim=(1, 2)) * ~batch.is_rendered).mean()
    untouched = (alarms * (batch.visibility == 0))[:, BROKEN].mean()
    false_alarms = alarms[:, INTACT].mean() + 0.6 * weather + untouched
    misses = (batch.visibility * functional.softplus(1 - logits)).mean(dim=2) * emphasis

    # A stronger fault should raise the total clearly, and another kind of fault at least a little.
    steps = settings.margin * torch.tensor([0.4, 0.4, 0.2, 0.2])
    wanted = steps * batch.step_visibility[:, Copy.WORSE :].mean(dim=2)
    falls = (wanted - totals[:, Copy.DAMAGED :].diff(dim=1)).relu()

    margins = settings.margin * batch.visibility.mean(dim=2)
    margins[:, VEILS] /= 4
    # Detached, or the loss could be met by making the intact render look better.
    shortfalls = (totals[:, :1].detach() + margins - totals).relu() * emphasis
    hidden = shortfalls[:, Copy.SOFTENED :].mean(dim=1) * batch.is_rendered

    shifts = (totals[:, STORED_OTHERWISE] - totals[:, :1]).abs().mean()
    logit_shifts = (logits[:, STORED_OTHERWISE] - logits[:, :1]).square().mean()
    return {
        "intact": settings.intact_weight * false_alarms,
        "damaged": misses[:, BROKEN].mean() / 2,
        "ranking": settings.ranking_weight * falls.mean(),
        "hiding": settings.hiding_weight * hidden.mean(),
        "invariance": settings.invariance_weight * (shifts + logit_shifts / 250),
    }


def _settings(recipe: Recipe, *, rounds: int) -> DefaultSettings:
    settings = DefaultSettings()
    if recipe.epochs is None:
        return settings
    return replace(settings, updates=math.ceil(recipe.epochs * rounds / settings.batch_rounds))
