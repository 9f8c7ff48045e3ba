"""The linear part of the default head: a metric learned from the moments of training copies.

Signs of rendering lie along directions of small variance, which gradient descent would reach last.
Whitening evens them out, and shrinks each direction that something irrelevant moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from sedd_ops.style.head import CAMERA_VALUES, DIRECTIONS
from sedd_ops.training.copies import INTACT, OTHER_CAMERA, STORED_OTHERWISE, Copy

# What a crop's move under each kind of copy counts, against its variety within a dataset.
_STORAGE_WEIGHT = 4.0
_CAMERA_WEIGHT = 4.0
_VEIL_WEIGHT = 20.0
# Moves that a whole dataset shares do not average out, so they count for much more.
_STEADY_STORAGE_WEIGHT = 100.0
_DATASET_WEIGHT = 20.0
_RIDGE = 1e-3
_CAMERA_SCALE = 0.5  # puts two cameras about 0.2 apart
_MOST_ROUNDS = 600  # for the principal components


@dataclass(frozen=True)
class Components:
    """The leading principal components of intact crops."""

    centre: torch.Tensor  # (2080,)
    axes: torch.Tensor  # (2080, DIRECTIONS)
    variances: torch.Tensor  # (DIRECTIONS,)

    def project(self, grams: torch.Tensor) -> torch.Tensor:
        return torch.cat([(part - self.centre) @ self.axes for part in grams.split(16)])


@dataclass(frozen=True)
class Geometry:
    """All in the coordinates of the principal components."""

    real_mean: torch.Tensor
    rendered_mean: torch.Tensor
    whitening: torch.Tensor  # (DIRECTIONS, DIRECTIONS), of what a render axis should ignore
    camera: torch.Tensor  # (DIRECTIONS, CAMERA_VALUES)


def find_components(datasets: Sequence[torch.Tensor]) -> Components:
    """Each dataset is (frames, rounds, copies, crops, 2080)."""
    each = max(_MOST_ROUNDS // 2 // len(datasets), 1)
    samples = [one[torch.randperm(len(one))[:each], :, INTACT] for one in datasets]
    crops = torch.cat(samples).flatten(0, -2).float()
    centre = crops.mean(dim=0)
    variances, axes = torch.linalg.eigh(_moment(crops - centre))
    return Components(centre, axes[:, -DIRECTIONS:], variances[-DIRECTIONS:].clamp_min(0))


def fit_geometry(
    datasets: Sequence[torch.Tensor], is_rendered: torch.Tensor, weights: torch.Tensor
) -> Geometry:
    """Each dataset is (frames, rounds, copies, crops, DIRECTIONS). A side's weights sum to 1/2."""
    moments = [_moments(dataset) for dataset in datasets]
    within, storage, camera, veil = torch.tensordot(weights, torch.stack(moments), dims=1)
    # The first round shows a dataset as it is.
    means = torch.stack([one[:, 0, Copy.BASE].mean(dim=(0, 1)) for one in datasets])
    real_mean = 2 * weights[~is_rendered] @ means[~is_rendered]
    rendered_mean = 2 * weights[is_rendered] @ means[is_rendered]
    deviations = means - torch.where(is_rendered[:, None], rendered_mean, real_mean)
    between = deviations.T * weights @ deviations

    within += _RIDGE * torch.eye(DIRECTIONS)
    ignored = storage + _CAMERA_WEIGHT * camera + _VEIL_WEIGHT * veil + _DATASET_WEIGHT * between
    camera_axes = _camera_axes(camera + veil + 0.3 * between, within + storage / 4)
    return Geometry(real_mean, rendered_mean, _whitening(within + ignored), camera_axes)


def _moments(dataset: torch.Tensor) -> torch.Tensor:
    """The scatter of crops, and that of their moves under storage, another camera and a veil."""
    base = dataset[:, :, Copy.BASE, None]
    stored = dataset[:, :, STORED_OTHERWISE] - base
    steady = _moment(stored.mean(dim=(0, 1, 3)))
    return torch.stack(
        [
            _moment(base - base.mean(dim=(0, 3), keepdim=True)),
            _STORAGE_WEIGHT * _moment(stored) + _STEADY_STORAGE_WEIGHT * steady,
            _moment(dataset[:, :, OTHER_CAMERA] - base),
            _moment(dataset[:, :, Copy.VEILED, None] - base),
        ]
    )


def _camera_axes(wanted: torch.Tensor, ignored: torch.Tensor) -> torch.Tensor:
    """The directions in which cameras differ most, against what scenes and codecs do."""
    whitening = _whitening(ignored)
    ratios, directions = torch.linalg.eigh(whitening.T @ wanted @ whitening)
    # Each direction counts by its signal against its noise.
    axes = whitening @ directions[:, -CAMERA_VALUES:] * ratios[-CAMERA_VALUES:].sqrt()
    return axes * _CAMERA_SCALE / (axes.T @ wanted @ axes).trace().sqrt().clamp_min(1e-3)


def _moment(vectors: torch.Tensor) -> torch.Tensor:
    rows = vectors.flatten(0, -2)
    return rows.T @ rows / len(rows)


def _whitening(scatter: torch.Tensor) -> torch.Tensor:
    variances, axes = torch.linalg.eigh(scatter.double())
    return (axes / variances.sqrt()).float()
