"""From Gram vectors to style embeddings (equation 4)."""

import math
from collections.abc import Mapping
from typing import cast

import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style import EMBEDDING_VALUES, GRAM_VALUES
from sedd_ops.style.parts import DAMAGE_DIRECTION

DIRECTIONS = 1024  # principal components of Gram vectors; the rest hardly vary
CAMERA_VALUES = EMBEDDING_VALUES - 2
FEATURES = 128
HIDDEN = 96
# One damage network's errors on an unknown camera are largely chance, so several are averaged.
NETWORKS = 4

_FRAME_SHARE = 0.7  # of a crop's render score, which is too noisy to be judged alone
_REAL_UP_TO = 0.2  # the render score above which the rendering part grows
_CURVATURE = 16.0
# Rendering plus damage of a crop that is broken beyond doubt, from the mildest fault to the worst.
RUINED = (1.45, 1.95)


class DamageNetwork(nn.Module):
    """Judges each crop beside the others of its frame: one flat crop is a sky, and six a fault."""

    hidden_moment: torch.Tensor

    def __init__(self, inputs: int = GRAM_VALUES) -> None:
        super().__init__()
        self.features = nn.Linear(inputs, FEATURES)
        self.crop = nn.Linear(2 * FEATURES, FEATURES)
        self.frame = nn.Linear(FEATURES, HIDDEN, bias=False)
        self.hidden = nn.Linear(FEATURES, HIDDEN)
        self.output = nn.Linear(HIDDEN, 2)  # the logit of a fault, and its severity
        self.register_buffer("hidden_moment", torch.zeros(HIDDEN + 1, HIDDEN + 1))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """(..., crops, inputs) to the last hidden layer, (..., crops, HIDDEN)."""
        features = self.features(inputs)
        # Both signs of each feature count, since a fault may push it either way.
        crops = functional.gelu(self.crop(torch.cat([features, -features], dim=-1).relu()))
        return functional.gelu(self.hidden(crops) + self.frame(crops.mean(dim=-2, keepdim=True)))


class DefaultHead(nn.Module):
    """Embeds a crop's rendering and damage in two values, and its camera in the other 62."""

    centre: torch.Tensor
    allowances: torch.Tensor
    whitening: torch.Tensor
    rendered_means: torch.Tensor

    def __init__(self, axes: int = 1) -> None:
        """The first render axis is for renderers at large; each further one is for one dataset."""
        super().__init__()
        self.register_buffer("centre", torch.zeros(GRAM_VALUES))  # the mean of real crops
        self.camera = nn.Linear(GRAM_VALUES, CAMERA_VALUES, bias=False)
        self.networks = nn.ModuleList(DamageNetwork() for _ in range(NETWORKS))
        # A fit to a reference replaces the axes, and what is taken off each network's logit,
        self.axes = nn.Linear(GRAM_VALUES, axes)
        self.register_buffer("allowances", torch.zeros(NETWORKS, HIDDEN + 1))
        # and works them out from the networks' moments and these.
        self.register_buffer("whitening", torch.zeros(GRAM_VALUES, DIRECTIONS, dtype=torch.half))
        self.register_buffer("rendered_means", torch.zeros(axes, DIRECTIONS))

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        """(..., crops, 2080) to (..., crops, 64). The crops are those of one frame."""
        centred = grams - self.centre
        rendering = rendering_part(self.axes(centred))
        damage = mean_damage(*self.opinions(centred), self.allowances, rendering)
        along, across = DAMAGE_DIRECTION
        return torch.cat([rendering + along * damage, across * damage, self.camera(centred)], -1)

    def opinions(self, centred: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each network's hidden layer with a 1 after it, and its output: (NETWORKS, ...) both."""
        networks = cast(list[DamageNetwork], list(self.networks))
        hidden = [network(centred) for network in networks]
        outputs = [network.output(one) for network, one in zip(networks, hidden, strict=True)]
        return functional.pad(torch.stack(hidden), (0, 1), value=1), torch.stack(outputs)


def mean_damage(
    hidden: torch.Tensor, outputs: torch.Tensor, allowances: torch.Tensor, rendering: torch.Tensor
) -> torch.Tensor:
    """The damage part by the networks' mean opinion, less what a fit allows."""
    allowed = torch.einsum("n...h,nh->...", hidden, allowances)[..., None] / len(hidden)
    logit, severity = outputs.mean(dim=0).split(1, dim=-1)
    return damage_part(logit - allowed, severity, rendering)


def rendering_part(scores: torch.Tensor) -> torch.Tensor:
    """(..., crops, 1), from the highest of the scores (..., crops, axes) on the render axes.

    Cameras score 0 and known renderers 1. The part is flat among real crops and then logarithmic.
    It has no ceiling, so a better build shows, yet a codec that takes a little off a render's
    score takes still less off its gap.
    """
    steadied = scores.lerp(scores.mean(dim=-2, keepdim=True), _FRAME_SHARE)
    excess = functional.softplus(steadied.amax(dim=-1, keepdim=True) - _REAL_UP_TO, beta=10)
    return torch.log1p(_CURVATURE * excess / (1 - _REAL_UP_TO)) / math.log1p(_CURVATURE)


def damage_part(
    logit: torch.Tensor, severity: torch.Tensor, rendering: torch.Tensor
) -> torch.Tensor:
    """As far as damage is certain, it takes a crop to a level that its severity alone sets.

    What a broken crop's render score says then does not matter, so one more fault cannot pass for
    a repair.
    """
    # Real footage has fog and motion blur too, so the same signs count for more on a render.
    evidence = functional.softplus(logit + 3 * (rendering - 0.5))
    mildest, worst = RUINED
    rise = functional.softplus(mildest - rendering, beta=5) + (worst - mildest) * severity.sigmoid()
    return -torch.expm1(-evidence / 2) * rise


class SigmoidHead(nn.Module):
    """The default head of release 0.1.0, which its stored models still need."""

    centre: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(GRAM_VALUES))
        self.features = nn.Linear(GRAM_VALUES, 192, bias=False)
        self.look = nn.Linear(GRAM_VALUES, 8, bias=False)
        self.hidden = nn.Linear(384, 128)
        self.output = nn.Linear(128, 57)

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        centred = grams - self.centre
        features = self.features(centred)
        hidden = self.hidden(torch.cat([features, -features], dim=-1).relu())
        output = self.output(functional.gelu(hidden))
        rendering = (8.0 * (features[..., :1] + output[..., :1])).sigmoid()
        damage = functional.softplus(output[..., 1:2] - 0.5, beta=3)
        return torch.cat([rendering + damage, output[..., 2:], self.look(centred)], dim=-1)


class PaperHead(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.Linear(GRAM_VALUES, GRAM_VALUES // 2),
            nn.LeakyReLU(),
            nn.Linear(GRAM_VALUES // 2, GRAM_VALUES // 4),
            nn.LeakyReLU(),
            nn.Linear(GRAM_VALUES // 4, EMBEDDING_VALUES),
        )


def load_head(weights: Mapping[str, torch.Tensor]) -> nn.Module:
    """The head that these weights belong to, without drawing on torch's random generator."""
    head: nn.Module
    with torch.device("meta"):
        if "rendered_means" in weights:
            head = DefaultHead(axes=len(weights["rendered_means"]))
        else:
            head = SigmoidHead() if "look.weight" in weights else PaperHead()
    types = {name: tensor.dtype for name, tensor in head.state_dict().items()}
    copies = {name: weights[name].to(kind, copy=True) for name, kind in types.items()}
    head.load_state_dict(copies, assign=True)
    return head.requires_grad_(False)
