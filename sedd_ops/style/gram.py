"""Gram vectors of feature maps (equations 2 and 3), in the two forms that the recipes use."""

from typing import Any

import torch
from torch.nn import functional

GRAM_VALUES = 2080  # the upper triangle of a 64 x 64 matrix
EIGENVALUE_FLOOR = 1e-4


def log_gram(maps: torch.Tensor) -> torch.Tensor:
    """The matrix logarithm of the trace-normalised Gram matrix: (N, 64, H, W) to (N, 2080).

    The few large eigenvalues mostly say what is in the picture. The logarithm gives the small
    ones, which say how it was made, an equal voice.
    """
    gram = _gram_matrix(maps)
    trace = gram.diagonal(dim1=1, dim2=2).sum(dim=1).clamp_min(1e-12)
    return _upper_triangle(_MatrixLog.apply(gram / trace[:, None, None]))


def standardised_gram(maps: torch.Tensor) -> torch.Tensor:
    """The Gram vector, less its own mean and over its own deviation."""
    return functional.layer_norm(_upper_triangle(_gram_matrix(maps)), (GRAM_VALUES,), eps=1e-12)


def _gram_matrix(maps: torch.Tensor) -> torch.Tensor:
    channels = maps.float().flatten(2)  # (N, 64, positions)
    return channels @ channels.mT / channels.shape[2]


def _upper_triangle(matrices: torch.Tensor) -> torch.Tensor:
    rows, columns = torch.triu_indices(*matrices.shape[1:], device=matrices.device)
    return matrices[:, rows, columns]


class _MatrixLog(torch.autograd.Function):
    """The gradient of `eigh` is infinite where eigenvalues repeat, as they do on a flat image.

    That of the logarithm as a whole is not, so it is written out (the Daleckii-Krein formula).
    """

    @staticmethod
    def forward(ctx: Any, matrices: torch.Tensor) -> torch.Tensor:
        # The floor goes in first: single precision may not converge on exact zeros.
        floor = EIGENVALUE_FLOOR * torch.eye(matrices.shape[1], device=matrices.device)
        values, vectors = torch.linalg.eigh(matrices + floor)
        ctx.save_for_backward(values, vectors)
        return (vectors * values.log()[:, None]) @ vectors.mT

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        values, vectors = ctx.saved_tensors
        a, b = values[:, :, None], values[:, None, :]
        slopes = torch.where((a - b).abs() > 1e-2 * b, (a / b).log() / (a - b), 2 / (a + b))
        return vectors @ (slopes * (vectors.mT @ gradient @ vectors)) @ vectors.mT
