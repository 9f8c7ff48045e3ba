"""From a Gram vector to a style embedding (equation 4)."""

from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style import EMBEDDING_VALUES
from sedd_ops.style.gram import GRAM_VALUES

FEATURES = 192
LOOK_VALUES = 8
STYLE_VALUES = EMBEDDING_VALUES - LOOK_VALUES - 1
_HIDDEN = 128
_LOGIT_SCALE = 8.0


class Reading(NamedTuple):
    """What the default head makes of a crop."""

    render_logit: torch.Tensor
    damage: torch.Tensor  # 0 or more, without a ceiling
    style: torch.Tensor  # (..., 55): which renderer it resembles

    @property
    def unreality(self) -> torch.Tensor:
        """About 0 for a camera and 1 for a renderer.

        Damage adds to this one value. On an axis of its own it could not make up for the signs
        of rendering that it hides.
        """
        return self.render_logit.sigmoid() + self.damage


class DefaultHead(nn.Module):
    """Its embedding is a crop's unreality (1 value), its style (55) and its look (8).

    The look is a faint linear trace of exposure, white balance, contrast and saturation, which
    the rest is trained to ignore.
    """

    centre: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(GRAM_VALUES))
        self.features = nn.Linear(GRAM_VALUES, FEATURES, bias=False)
        self.look = nn.Linear(GRAM_VALUES, LOOK_VALUES, bias=False)
        self.hidden = nn.Linear(2 * FEATURES, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, 2 + STYLE_VALUES)

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        centred = grams - self.centre
        reading = self.read(self.features(centred))
        return torch.cat([reading.unreality[..., None], reading.style, self.look(centred)], dim=-1)

    def read(self, features: torch.Tensor) -> Reading:
        # Both signs of each feature count, since a fault may push it either way.
        hidden = self.hidden(torch.cat([features, -features], dim=-1).relu())
        output = self.output(functional.gelu(hidden))
        # The first feature is a linear discriminant, which carries over well to new datasets.
        logit = _LOGIT_SCALE * (features[..., 0] + output[..., 0])
        return Reading(logit, functional.softplus(output[..., 1] - 0.5, beta=3), output[..., 2:])


class PaperHead(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            nn.Linear(GRAM_VALUES, GRAM_VALUES // 2),
            nn.LeakyReLU(),
            nn.Linear(GRAM_VALUES // 2, GRAM_VALUES // 4),
            nn.LeakyReLU(),
            nn.Linear(GRAM_VALUES // 4, EMBEDDING_VALUES),
        )


HEADS: dict[str, type[nn.Module]] = {"default": DefaultHead, "paper": PaperHead}
