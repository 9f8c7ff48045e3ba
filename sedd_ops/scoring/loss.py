"""SEDD1 as a differentiable loss."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from sedd_ops.base.errors import SeddError
from sedd_ops.scoring.frozen import Frozen
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.model import StyleModel
from sedd_ops.style.views import view_seed

_OVERSHOOT = 0.05  # a gradient step or a resampling filter leaves 0 to 1 by a little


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
        frozen = Frozen.load(Path(file).expanduser())
        return cls(StyleModel.from_bytes(frozen.model), frozen.reference.centre)

    def forward(self, images: torch.Tensor, names: Sequence[str] | None = None) -> torch.Tensor:
        return torch.linalg.vector_norm(self.embed(images, names).mean(dim=0) - self.centre)

    def embed(self, images: torch.Tensor, names: Sequence[str] | None = None) -> torch.Tensor:
        """RGB (N, 3, H, W), as uint8 or from 0 to 1, to (N, 64).

        With the frames' file names, the crops are the pipeline's. Without, they are drawn afresh
        from torch's generator, so that over many steps the gradient reaches the whole frame.
        """
        check_images(images, names, "SeddLoss")
        if names is None:
            seeds = torch.randint(2**62, (len(images),)).tolist()
        else:
            seeds = [view_seed(name) for name in names]
        with torch.autocast(images.device.type, enabled=False):
            return self.head(image_grams(self.featurizer, images, seeds)).mean(dim=1)


def check_images(images: object, names: Sequence[str] | None, taker: str) -> None:
    """Refuse what would get a score in silence, and a wrong one."""
    wanted = "give RGB images shaped (N, 3, H, W), as uint8 or as floats from 0 to 1"
    if not isinstance(images, torch.Tensor):
        raise SeddError(f"{taker} got a {type(images).__name__}, not a tensor: {wanted}.")
    is_known_type = images.dtype == torch.uint8 or images.is_floating_point()
    if images.ndim != 4 or images.shape[1] != 3 or not images.numel() or not is_known_type:
        raise SeddError(f"{taker} got {images.dtype} {tuple(images.shape)}: {wanted}.")
    if names is not None and (isinstance(names, str) or len(names) != len(images)):
        raise SeddError(f"{taker} got {len(images)} images: give a list with a name for each.")
    if images.is_floating_point():
        low, high = map(float, images.detach().aminmax())
        if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
            raise SeddError(
                f"{taker} got values from {low:.3g} to {high:.3g}: {wanted}. For -1 to 1, pass "
                "(images + 1) / 2; undo any other normalisation, and clamp what overshoots."
            )


def image_grams(featurizer: Featurizer, images: torch.Tensor, seeds: Sequence[int]) -> torch.Tensor:
    """(N, crops, 2080), differentiable, from the crops that each image's seed chooses."""
    count, _, height, width = images.shape
    views = featurizer.views
    # Cutting a picture of pixel numbers tells which pixels each crop takes.
    numbers = np.arange(height * width).reshape(height, width, 1)
    taken = torch.from_numpy(np.stack([views.cut(numbers, seed) for seed in seeds]))
    index = taken.view(count, 1, -1).expand(-1, 3, -1).to(images.device)
    crops = images.flatten(2).gather(2, index).view(count, 3, -1, views.size, views.size)
    crops = crops.transpose(1, 2).flatten(0, 1)
    with torch.autocast(images.device.type, enabled=False):  # `eigh` needs single precision
        grams = featurizer(crops.float() if crops.is_floating_point() else crops / 255)
    return grams.unflatten(0, (count, -1))
