"""The linear part of the default head: a metric learned from the moments of training copies.

Signs of rendering lie along directions of small variance, which gradient descent would reach last.
Whitening evens them out, and shrinks each direction that something irrelevant moves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from sedd_ops.style.head import CAMERA_VALUES, DIRECTIONS
from sedd_ops.training.copies import STORED_OTHERWISE, Copy, Round

_STORED = tuple(Copy)[STORED_OTHERWISE]
# What a crop's move to each copy counts against a render axis, beside its variety within a dataset.
# Sensor noise is not among them: it is a true sign of a camera.
_IGNORED_MOVES = {
    **dict.fromkeys((*_STORED, Copy.REGRADED, Copy.REFOCUSED), 1.2),
    Copy.SOFTENED: 4.0,
    Copy.VEILED: 25.0,
    Copy.GHOSTED: 10.0,
    Copy.DISCOLOURED: 0.7,
    Copy.DAMAGED: 2.0,
}
_CAMERA_MOVES = {
    **dict.fromkeys((Copy.REGRADED, Copy.REFOCUSED, Copy.GRAINY, Copy.SOFTENED), 0.3),
    Copy.VEILED: 0.75,
}
# Moves that a whole dataset shares do not average out, so they count for much more.
_STEADY_WEIGHT = 100.0
_DATASET_WEIGHT = 120.0
# An axis that only ignores these changes on known renderers still drops under them on others. So
# the rendered side is taken this far along their mean moves.
_LEANINGS = {Copy.RESIZED: 1.3, Copy.FLATTENED: 0.15}
_RIDGE = 1e-3
_CAMERA_SCALE = 0.5  # puts two cameras about 0.2 apart
_MOST_ROUNDS = 1200  # for the principal components


@dataclass(frozen=True)
class Components:
    """The leading principal components of the training copies."""

    centre: torch.Tensor  # (2080,)
    axes: torch.Tensor  # (2080, DIRECTIONS)
    variances: torch.Tensor  # (DIRECTIONS,)

    def project(self, grams: torch.Tensor) -> torch.Tensor:
        return torch.cat([((part - self.centre) @ self.axes).half() for part in grams.split(16)])


@dataclass(frozen=True)
class Geometry:
    """All in the coordinates of the principal components."""

    real_mean: torch.Tensor
    rendered_mean: torch.Tensor
    not_rendering: torch.Tensor  # (DIRECTIONS, DIRECTIONS): the scatter that a render axis ignores
    not_camera: torch.Tensor  # the same for the camera part,
    camera: torch.Tensor  # and the scatter that it should show

    def render_axis(self) -> torch.Tensor:
        """Fisher's discriminant, scaled so that the two means lie 1 apart on it."""
        gap = self.rendered_mean - self.real_mean
        direction = torch.linalg.solve(self.not_rendering.double(), gap.double()).float()
        return direction / (direction @ gap).clamp_min(1e-6)

    def whitening(self) -> torch.Tensor:
        return _whitening(self.not_rendering)

    def camera_axes(self) -> torch.Tensor:
        """The directions in which cameras differ most, against what scenes and codecs do."""
        whitening = _whitening(self.not_camera)
        ratios, directions = torch.linalg.eigh(whitening.T @ self.camera @ whitening)
        # Each direction counts by its signal against its noise.
        axes = whitening @ directions[:, -CAMERA_VALUES:] * ratios[-CAMERA_VALUES:].sqrt()
        return axes * _CAMERA_SCALE / (axes.T @ self.camera @ axes).trace().sqrt().clamp_min(1e-3)


def find_components(datasets: Sequence[torch.Tensor]) -> Components:
    """Each dataset is (frames, rounds, copies, crops, 2080)."""
    each = max(_MOST_ROUNDS // len(Round) // len(datasets), 1)
    samples = [one[torch.randperm(len(one))[:each], :, : Copy.DAMAGED] for one in datasets]
    crops = torch.cat(samples).flatten(0, -2).float()
    centre = crops.mean(dim=0)
    variances, axes = torch.linalg.eigh(_moment(crops - centre))
    return Components(centre, axes[:, -DIRECTIONS:], variances[-DIRECTIONS:].clamp_min(0))


class Moments:
    """What the geometry needs of each dataset, so that it can be fitted to any choice of them."""

    def __init__(self, datasets: Sequence[torch.Tensor], is_rendered: torch.Tensor) -> None:
        """Each dataset is (frames, rounds, copies, crops, DIRECTIONS)."""
        self.is_rendered = is_rendered
        means = torch.stack([one.mean(dim=(0, 3), dtype=torch.float) for one in datasets])
        self.centres = means[:, Round.AS_IT_IS, Copy.BASE]
        self.mean_moves = means - means[:, :, Copy.BASE, None]  # (datasets, rounds, copies, ...)
        self.scatters = torch.stack([_scatters(one) for one in datasets])

    def geometry(self, weights: torch.Tensor) -> Geometry:
        """Real and rendered weigh the same, and `weights` divides each side among its datasets."""
        shares = side_shares(weights, self.is_rendered)
        real, rendered = 2 * shares * ~self.is_rendered, 2 * shares * self.is_rendered
        real_mean, rendered_mean = real @ self.centres, rendered @ self.centres
        deviations = self.centres - rendered_mean.where(self.is_rendered[:, None], real_mean)
        between = deviations.T * shares @ deviations
        for copy, leaning in _LEANINGS.items():
            rendered_mean += leaning * rendered @ self.mean_moves[:, :, copy].mean(dim=1)

        not_rendering, not_camera, camera = torch.tensordot(shares, self.scatters, dims=1)
        not_rendering += _DATASET_WEIGHT * between
        return Geometry(real_mean, rendered_mean, not_rendering, not_camera, camera + 0.3 * between)


def side_shares(weights: torch.Tensor, is_rendered: torch.Tensor) -> torch.Tensor:
    """The weights, scaled so that each side's sum to 1/2."""
    totals = torch.where(is_rendered, weights[is_rendered].sum(), weights[~is_rendered].sum())
    return weights / (2 * totals)


def _scatters(dataset: torch.Tensor) -> torch.Tensor:
    """One dataset's share of the three scatters of a `Geometry`."""
    base = dataset[:, :, Copy.BASE].float()
    within = _moment(base - base.mean(dim=(0, 2), keepdim=True)) + _RIDGE * torch.eye(DIRECTIONS)
    each, steady = {}, {}
    for copy in _IGNORED_MOVES | _CAMERA_MOVES:
        moves = dataset[:, :, copy] - base
        each[copy] = _moment(moves)
        steady[copy] = _STEADY_WEIGHT * _moment(moves.mean(dim=(0, 2)))

    not_rendering, not_camera = within + steady[Copy.SOFTENED], within.clone()
    for copy in _STORED:
        not_rendering += steady[copy] / len(_STORED)
        not_camera += (each[copy] + steady[copy] / 4) / len(_STORED)
    not_rendering += sum(weight * each[copy] for copy, weight in _IGNORED_MOVES.items())
    camera = torch.stack([weight * each[copy] for copy, weight in _CAMERA_MOVES.items()]).sum(dim=0)
    return torch.stack([not_rendering, not_camera, camera])


def _moment(vectors: torch.Tensor) -> torch.Tensor:
    rows = vectors.flatten(0, -2).float()
    return rows.T @ rows / len(rows)


def _whitening(scatter: torch.Tensor) -> torch.Tensor:
    variances, axes = torch.linalg.eigh(scatter.double())
    return (axes / variances.sqrt()).float()
