"""ResNet-18 up to `layer1`, frozen for inference (equation 1)."""

from collections.abc import Mapping

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from sedd_ops.base.hashing import checksum
from sedd_ops.style.weights import TRUNK_LAYERS, TRUNK_SHAPES

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Trunk(nn.Module):
    """torchvision's first layers with BatchNorm folded in.

    It is built from the weights alone because importing torchvision takes as long as scoring
    a hundred frames.
    """

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, weights: Mapping[str, torch.Tensor]) -> None:
        super().__init__()
        self.weights = {name: weights[name].detach().cpu().contiguous() for name in TRUNK_SHAPES}
        self.id = checksum(b"".join(w.numpy().tobytes() for w in self.weights.values()))[:16]
        self.convs = nn.ModuleList(_folded(self.weights, *layer) for layer in TRUNK_LAYERS)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)
        self.requires_grad_(False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(N, 3, H, W) in 0..1 to (N, 64, H/4, W/4)."""
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        # Pooling commutes with ReLU, and leaves it a quarter of the values.
        maps = functional.max_pool2d(self.convs[0](images), 3, stride=2, padding=1).relu_()
        for first in (1, 3):
            maps = self.convs[first + 1](self.convs[first](maps).relu_()).add_(maps).relu_()
        return maps


def _folded(weights: Mapping[str, torch.Tensor], conv: str, norm: str) -> nn.Conv2d:
    kernel = weights[f"{conv}.weight"]
    channels, size = kernel.shape[1:3]
    layer = nn.Conv2d(
        channels, 64, size, stride=2 if size == 7 else 1, padding=size // 2, device="meta"
    )
    mean, variance, scale, shift = (
        weights[f"{norm}.{value}"] for value in ("running_mean", "running_var", "weight", "bias")
    )
    kernel, layer.bias = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-5, scale, shift)
    layer.weight = nn.Parameter(kernel.contiguous(memory_format=torch.channels_last))
    return layer
