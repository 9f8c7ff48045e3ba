"""The trunk rearranged for speed. It gives `Trunk`'s maps up to rounding, without gradients."""

from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch import nn
from torch.nn import functional

from sedd_ops.style.trunk import Trunk
from sedd_ops.style.winograd import WinogradConv

SIDE_MULTIPLE = 16  # of the crops that it takes

Layer = Callable[[torch.Tensor], torch.Tensor]


class FastTrunk:
    """uint8 crops (N, S, S, 3) to float32 maps (N, 64, S/4, S/4)."""

    def __init__(self, trunk: Trunk, size: int, dtype: torch.dtype, device: torch.device) -> None:
        convs = cast(list[nn.Conv2d], list(trunk.convs))
        kernels = [conv.weight.cpu() for conv in convs]
        biases = [cast(torch.Tensor, conv.bias).cpu() for conv in convs]

        # Pixels less a whole number are exact even in bfloat16, so the rest of the normalisation
        # moves into the first layer.
        mean = 255 * trunk.mean.cpu()
        centre = mean.round()
        kernels[0] = kernels[0] / (255 * trunk.std.cpu())
        biases[0] = biases[0] - (kernels[0] * (mean - centre)).sum(dim=(1, 2, 3))
        self._centre = centre.flatten().repeat(size).to(device, dtype)  # one row of pixels
        self._blank = (mean - centre).flatten().repeat(size + 6, size + 6).to(device, dtype)

        # The first layer and each block's second add to the same maps, so they share their scales.
        shared = _exact_scales(biases[0::2], dtype)
        first, second = _exact_scales([biases[1]], dtype), _exact_scales([biases[3]], dtype)
        scales = [torch.ones(3), shared, first, shared, second, shared]
        for number in range(len(convs)):
            inputs, outputs = scales[number], scales[number + 1]
            scaled = kernels[number] * (outputs[:, None] / inputs)[..., None, None]
            kernels[number] = _round_keeping_sums(scaled, dtype)
            biases[number] = (biases[number] * outputs).to(device, dtype)
        self._unscale = (1 / shared)[:, None, None].to(device)

        kernels[0] = kernels[0].permute(0, 3, 1, 2).reshape(64, 21, 7, 1)  # see `_stem`
        kernels = [k.to(device, memory_format=torch.channels_last) for k in kernels]
        self._first = partial(functional.conv2d, weight=kernels[0], bias=biases[0], stride=(2, 1))
        self._layers = [_block_layer(*pair) for pair in zip(kernels[1:], biases[1:], strict=True)]

    def __call__(self, crops: torch.Tensor) -> torch.Tensor:
        maps = self._stem(crops)
        for first, second in (self._layers[:2], self._layers[2:]):
            maps = second(first(maps).relu_()).add_(maps).relu_()
        return maps.float().mul_(self._unscale)

    def _stem(self, crops: torch.Tensor) -> torch.Tensor:
        """The first convolution and the pooling.

        Three channels are too few to fill a vector register. So the 7 pixels of a row that the
        kernel covers become 21 channels, and the 7x7 convolution becomes a 7x1 one.
        """
        padded = self._blank.repeat(len(crops), 1, 1)  # (N, S + 6, 3 (S + 6))
        padded[:, 3:-3, 9:-9].copy_(crops.flatten(2)).sub_(self._centre)
        windows = padded.unfold(2, 21, 6).contiguous()  # (N, S + 6, S / 2, 21)
        maps = self._first(windows.permute(0, 3, 1, 2))
        # Read as integers, positive floats keep their order and negative ones stay negative. That
        # is all that pooling and ReLU need, and it spares them converting bfloat16.
        bits = maps.view(torch.int16 if maps.element_size() == 2 else torch.int32)
        return _pool_rows(_pool_rows(bits).mT).mT.relu_().view(maps.dtype)


def _exact_scales(biases: list[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    """A factor per channel under which `dtype` rounds these biases least.

    A rounded bias shifts a whole map one way, which alone would move gaps by 1%. Scaling a channel
    and dividing it out in the next layer changes nothing else, since ReLU commutes with that.
    """
    factors = torch.linspace(1, 2, 2048)
    scaled = torch.stack(biases)[..., None] * factors  # (biases, 64, factors)
    errors = (scaled.to(dtype) - scaled) / factors
    return factors[errors.square().sum(dim=0).argmin(dim=1)]


def _round_keeping_sums(kernel: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Round the taps from the largest down, carrying each error over to the next.

    Rounded one by one, the taps of an edge filter no longer cancel, and it responds to flat areas.
    """
    taps = kernel.flatten(2)
    order = taps.abs().argsort(dim=2, descending=True, stable=True)
    rounded, error = [], torch.zeros(())
    for tap in taps.gather(2, order).unbind(dim=2):
        rounded.append((tap + error).to(dtype))
        error = tap + error - rounded[-1]
    return torch.stack(rounded, dim=2).gather(2, order.argsort(dim=2)).view(kernel.shape)


def _block_layer(kernel: torch.Tensor, bias: torch.Tensor) -> Layer:
    is_avx2 = kernel.is_cpu and torch.backends.cpu.get_cpu_capability() == "AVX2"
    if is_avx2 and kernel.dtype == torch.float32:
        return WinogradConv(kernel, bias)
    return partial(functional.conv2d, weight=kernel, bias=bias, padding=1)


def _pool_rows(maps: torch.Tensor) -> torch.Tensor:
    """One axis of the 3x3 max pooling. PyTorch's own also finds where each maximum lies."""
    pooled = torch.maximum(maps[:, :, 0::2], maps[:, :, 1::2])
    pooled[:, :, 1:].clamp_min_(maps[:, :, 1:-1:2])
    return pooled
