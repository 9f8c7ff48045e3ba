"""What the default head can learn in closed form from the moments of its training copies."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from sedd_ops.style.head import LOOK_VALUES
from sedd_ops.training.copies import INTACT, STORED_OTHERWISE, Copy

DIRECTIONS = 1024  # the rest vary less than the ridge, and would only cost time
_RIDGE = 0.003
_STORAGE_WEIGHT = 4.0
_LOOK_RIDGE = 0.05
_LOOK_SHIFT = 0.12  # how far a typical regrade moves an embedding
_ROUNDS_IN_ALL = 400


@dataclass(frozen=True)
class Geometry:
    centre: torch.Tensor  # (2080,): halfway between real and rendered
    whitening: torch.Tensor  # (2080, DIRECTIONS)
    discriminant: torch.Tensor  # (DIRECTIONS,): takes whitened real to -1/2 and rendered to 1/2
    look: torch.Tensor  # (2080, LOOK_VALUES)


def fit_geometry(examples: Sequence[torch.Tensor], is_rendered: torch.Tensor) -> Geometry:
    """`examples` holds (rounds, copies, crops, 2080) for each dataset.

    Signs of rendering lie along directions of small variance, which gradient descent would reach
    last. Whitening evens them out, and shrinks those that a codec or a resize moves.
    """
    means = torch.stack([one[:, INTACT].mean((0, 1, 2), dtype=torch.float32) for one in examples])
    real, rendered = means[~is_rendered].mean(0), means[is_rendered].mean(0)
    centre = (real + rendered) / 2

    each = max(_ROUNDS_IN_ALL // len(examples), 2)
    rounds = torch.cat([one[torch.randperm(len(one))[:each]] for one in examples]).float()
    base = rounds[:, Copy.BASE, None]
    spread = _moment(rounds[:, INTACT] - centre)
    spread += _STORAGE_WEIGHT * _moment(rounds[:, STORED_OTHERWISE] - base)
    variances, axes = torch.linalg.eigh(spread)
    variances, axes = variances[-DIRECTIONS:], axes[:, -DIRECTIONS:]
    whitening = axes / (variances + _RIDGE).sqrt()
    gap = (rendered - real) @ whitening

    regrades = (rounds[:, Copy.REGRADED] - base[:, 0]).mean(dim=1)
    look = _look_axes(regrades, axes / (variances + _LOOK_RIDGE).sqrt())
    return Geometry(centre, whitening, gap / (gap @ gap).clamp_min(1e-2), look)


def _moment(vectors: torch.Tensor) -> torch.Tensor:
    rows = vectors.flatten(0, -2)
    return rows.T @ rows / len(rows)


def _look_axes(regrades: torch.Tensor, whitening: torch.Tensor) -> torch.Tensor:
    """The directions in which regrading stands out most from the variety of scenes."""
    variances, directions = torch.linalg.eigh(_moment(regrades @ whitening))
    # The fourth root keeps exposure, the strongest change, from drowning the others.
    scales = variances[-LOOK_VALUES:].clamp_min(1e-6) ** 0.25
    axes = whitening @ directions[:, -LOOK_VALUES:] / scales
    return axes * _LOOK_SHIFT / _moment(regrades @ axes).trace().sqrt().clamp_min(1e-3)
