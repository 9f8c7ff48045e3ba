"""From a Gram vector to a style embedding (equation 4)."""

import math
from collections.abc import Mapping

import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style import EMBEDDING_VALUES, GRAM_VALUES
from sedd_ops.style.parts import DAMAGE_DIRECTION

DIRECTIONS = 768  # principal components of Gram vectors; the rest hardly vary
CAMERA_VALUES = EMBEDDING_VALUES - 2
FEATURES = 128
HIDDEN = 96

RUINED = 1.6  # rendering plus damage of a crop that is broken beyond doubt


class DefaultHead(nn.Module):
    """Embeds a crop's rendering and damage in two values, and its camera in the other 62."""

    centre: torch.Tensor
    whitening: torch.Tensor
    rendered_means: torch.Tensor
    hidden_moment: torch.Tensor

    def __init__(self, axes: int = 1) -> None:
        """The first render axis is for renderers at large; each further one is for one dataset."""
        super().__init__()
        self.register_buffer("centre", torch.zeros(GRAM_VALUES))  # the mean of real crops
        self.camera = nn.Linear(GRAM_VALUES, CAMERA_VALUES, bias=False)
        self.features = nn.Linear(GRAM_VALUES, FEATURES)
        self.hidden = nn.Linear(2 * FEATURES, HIDDEN)
        self.damage = nn.Linear(HIDDEN, 1)
        # A fit to a reference replaces these two layers,
        self.axes = nn.Linear(GRAM_VALUES, axes)
        self.damage_allowance = nn.Linear(HIDDEN, 1)
        # and works them out from these moments of the training data.
        self.register_buffer("whitening", torch.zeros(GRAM_VALUES, DIRECTIONS, dtype=torch.half))
        self.register_buffer("rendered_means", torch.zeros(axes, DIRECTIONS))
        self.register_buffer("hidden_moment", torch.zeros(HIDDEN + 1, HIDDEN + 1))

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        centred = grams - self.centre
        rendering = rendering_part(self.axes(centred).amax(dim=-1, keepdim=True))
        hidden = self.activations(self.features(centred))
        damage = damage_part(self.damage(hidden) - self.damage_allowance(hidden), rendering)
        along, across = DAMAGE_DIRECTION
        return torch.cat([rendering + along * damage, across * damage, self.camera(centred)], -1)

    def activations(self, features: torch.Tensor) -> torch.Tensor:
        # Both signs of each feature count, since a fault may push it either way.
        return functional.gelu(self.hidden(torch.cat([features, -features], dim=-1).relu()))


def rendering_part(score: torch.Tensor) -> torch.Tensor:
    """From a score on a render axis, where cameras lie at 0 and known renderers at 1.

    It is flat among real crops and then logarithmic. It has no ceiling, so a better build shows,
    yet a codec that takes a little off a render's score takes still less off its gap.
    """
    excess = functional.softplus(score - 0.3, beta=10) / 0.7
    return torch.log1p(8 * excess) / math.log(9)


def damage_part(logit: torch.Tensor, rendering: torch.Tensor) -> torch.Tensor:
    """Damage takes a crop from its rendering part towards one common level.

    What a broken crop's render score says then hardly matters, so one more fault cannot pass for
    a repair.
    """
    # Real footage has fog and motion blur too, so the same signs count for more on a render.
    evidence = functional.softplus(logit + 4 * (rendering - 0.5))
    return evidence / (evidence + 1.2) * functional.softplus(RUINED - rendering, beta=5)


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
