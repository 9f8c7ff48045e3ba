"""Gram vectors of feature maps (equations 2 and 3), in the two forms that the recipes use."""

from functools import cache

import numpy as np
import torch
from torch.nn import functional

from sedd_ops.style import GRAM_VALUES

EIGENVALUE_FLOOR = 1e-4
_LOG_STEPS = 16  # enough doublings to take the floor to 1
_LOG_START = 0.7  # the scale at which that many steps fit the logarithm best


def log_gram(maps: torch.Tensor) -> torch.Tensor:
    """The matrix logarithm of the trace-normalised Gram matrix: (N, 64, H, W) to (N, 2080).

    The few large eigenvalues mostly say what is in the picture. The logarithm gives the small
    ones, which say how it was made, an equal voice.
    """
    gram = _gram_matrix(maps)
    trace = gram.diagonal(dim1=1, dim2=2).sum(dim=1).clamp_min(1e-12)
    floored = gram / trace[:, None, None] + EIGENVALUE_FLOOR * _identity(gram)
    return _upper_triangle(_matrix_log(floored)).float()


def standardised_gram(maps: torch.Tensor) -> torch.Tensor:
    """The Gram vector, less its own mean and over its own deviation."""
    vectors = _upper_triangle(_gram_matrix(maps)).float()
    return functional.layer_norm(vectors, (GRAM_VALUES,), eps=1e-12)


def _gram_matrix(maps: torch.Tensor) -> torch.Tensor:
    # Training scripts often let float32 products round their inputs, which would drown the small
    # eigenvalues. Doubles are exempt from that.
    on_cpus = torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]
    may_round = maps.is_cuda or on_cpus not in ("none", "ieee")
    channels = (maps.double() if may_round else maps.float()).flatten(2)  # (N, 64, positions)
    return channels @ channels.mT / channels.shape[2]


def _upper_triangle(matrices: torch.Tensor) -> torch.Tensor:
    rows, columns = torch.triu_indices(*matrices.shape[1:], device=matrices.device)
    return matrices.flatten(1).index_select(1, rows * matrices.shape[2] + columns)


def _matrix_log(matrices: torch.Tensor) -> torch.Tensor:
    """The logarithm of symmetric matrices with eigenvalues from the floor to 1, by products alone.

    A step takes each eigenvalue x to 2x - x^2, which doubles a small one and leaves 1 at 1. So the
    sum of the steps counts the doublings that x needs, and that is its logarithm. Unlike `eigh`,
    this is batched on a GPU, safe in threads, and has a gradient where eigenvalues repeat.
    """
    offset, *weights = _log_weights()
    step = _LOG_START * matrices
    total = offset * _identity(matrices) + weights[0] * step
    for weight in weights[1:]:
        step = torch.baddbmm(step, step, step, beta=2, alpha=-1)
        total.add_(step, alpha=weight)
    return total


@cache
def _log_weights() -> list[float]:
    """An offset and a weight per step, by least squares. The logarithm is then within 2e-5."""
    values = np.geomspace(0.9 * EIGENVALUE_FLOOR, 1 + 2 * EIGENVALUE_FLOOR, 1000)
    steps = [1 - (1 - _LOG_START * values) ** 2**step for step in range(_LOG_STEPS + 1)]
    return np.linalg.lstsq(np.stack([np.ones_like(values), *steps], 1), np.log(values))[0].tolist()


def _identity(matrices: torch.Tensor) -> torch.Tensor:
    return torch.eye(matrices.shape[1], dtype=matrices.dtype, device=matrices.device)
