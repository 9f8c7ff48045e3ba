"""A 3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3).

The result is the direct one up to rounding (Lavin and Gray, 2016). PyTorch has no such kernel for
processors with AVX2, where the direct convolution is bound by arithmetic.
"""

import torch
from torch.nn import functional

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_24THS = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


class WinogradConv:
    """A stride-1, padded convolution of maps whose sides are multiples of 4."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor) -> None:
        kernel = torch.tensor(_KERNEL_24THS, dtype=torch.float64) / 24
        kernels = torch.einsum("ay,bx,oiyx->abio", kernel, kernel, weight.double())
        self.kernels = kernels.flatten(0, 1).float().contiguous()  # (36, in, out)
        self.into, self.back = torch.tensor(_INPUT).float(), torch.tensor(_OUTPUT).float()
        self.bias = bias

    def __call__(self, maps: torch.Tensor) -> torch.Tensor:
        count, channels, height, width = maps.shape
        padded = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
        tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3).contiguous()
        products = torch.bmm(_transform(self.into, tiles).view(36, -1, channels), self.kernels)
        # Every output of a tile takes this one product once, which makes it the place for the bias.
        products[7] += self.bias
        tiles = _transform(self.back, products).view(4, 4, count, height // 4, width // 4, -1)
        return tiles.permute(2, 3, 0, 4, 1, 5).reshape(count, height, width, -1).permute(0, 3, 1, 2)


def _transform(matrix: torch.Tensor, tiles: torch.Tensor) -> torch.Tensor:
    """Along the rows and then the columns of 6 x 6 tiles, which are the leading axes."""
    rows = (matrix @ tiles.view(6, -1)).view(len(matrix), 6, -1)
    return torch.bmm(matrix.expand(len(matrix), -1, -1), rows)
