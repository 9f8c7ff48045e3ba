"""SEDD1 as a differentiable loss."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sedd_ops.base.errors import SeddError
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.style.model import StyleModel
from sedd_ops.style.views import view_seed


class SeddLoss(nn.Module):
    """The distance from a batch's mean embedding to the reference's. It has nothing to train."""

    centre: torch.Tensor

    def __init__(self, model: StyleModel, reference_centre: np.ndarray) -> None:
        super().__init__()
        # Copies, so that moving the loss to a device leaves the model where it was.
        self.featurizer, self.head = copy.deepcopy((model.featurizer, model.head))
        self.register_buffer("centre", torch.tensor(reference_centre, dtype=torch.float32))

    @classmethod
    def from_frozen(cls, file: str | Path) -> "SeddLoss":
        frozen = Frozen.load(Path(file))
        return cls(StyleModel.from_bytes(frozen.model), frozen.reference.centre)

    def forward(self, images: torch.Tensor, names: Sequence[str] | None = None) -> torch.Tensor:
        return torch.linalg.vector_norm(self.embed(images, names).mean(dim=0) - self.centre)

    def embed(self, images: torch.Tensor, names: Sequence[str] | None = None) -> torch.Tensor:
        """RGB (N, 3, H, W) in 0..1 to (N, 64).

        With the frames' file names, the crops are the pipeline's. Without, they are drawn afresh
        from torch's generator, so that over many steps the gradient reaches the whole frame.
        """
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            raise SeddError(
                f"The loss got {images.dtype} {tuple(images.shape)}: "
                "give RGB images as floats from 0 to 1, shaped (N, 3, H, W)."
            )
        count, _, height, width = images.shape
        if not count or (names is not None and len(names) != count):
            raise SeddError(f"The loss got {count} images: give at least one, and one name each.")
        seeds = map(view_seed, names) if names else torch.randint(2**62, (count,)).tolist()
        views = self.featurizer.views
        # Cutting a picture of pixel numbers tells which pixels each crop takes.
        numbers = np.arange(height * width).reshape(height, width, 1)
        taken = torch.from_numpy(np.stack([views.cut(numbers, seed) for seed in seeds]))
        index = taken.view(count, 1, -1).expand(-1, 3, -1).to(images.device)
        crops = images.flatten(2).gather(2, index).view(count, 3, -1, views.size, views.size)
        with torch.autocast(images.device.type, enabled=False):  # `eigh` needs single precision
            grams = self.featurizer(crops.transpose(1, 2).flatten(0, 1).float())
            return self.head(grams).view(count, len(views.zones), -1).mean(dim=1)
