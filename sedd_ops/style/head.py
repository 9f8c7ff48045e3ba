"""From a Gram vector to a style embedding (equation 4)."""

import torch
from torch import nn
from torch.nn import functional

from sedd_ops.embedding import EMBEDDING_VALUES
from sedd_ops.style.gram import GRAM_VALUES


class DefaultHead(nn.Module):
    centre: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(GRAM_VALUES))
        self.hidden = nn.Linear(GRAM_VALUES, 128)
        self.output = nn.Linear(128, EMBEDDING_VALUES)

    def forward(self, grams: torch.Tensor) -> torch.Tensor:
        return self.output(functional.gelu(self.hidden(grams - self.centre)))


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
