"""Fit a default head to the real footage that it will measure gaps to, in closed form.

The arithmetic is in double precision and then rounded, so that the number of threads does not
change a fitted model's id.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl
import torch

from sedd_ops.base.hashing import fingerprint
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.head import DefaultHead, load_head, mean_damage, rendering_part
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore

_MOST_FRAMES = 400  # of a whole reference, or of one training dataset
_REFERENCE_SHARE = 0.3  # of the real side, beside the cameras of training
_REFERENCE_WEIGHT = 5.0  # how firmly a render axis is turned away from the reference
_OWN_AXIS_MARGIN = 0.2  # an axis from one dataset is noisier, so it starts to count later
_ALLOWANCE_WEIGHT = 30.0  # of the reference's crops, against keeping the damage score as trained
_NEWTON_STEPS = 16
_FOLDS = 5


def fit_to_reference(model: StyleModel, real: Sequence[Dataset], store: FeatureStore) -> StyleModel:
    """The model under which `real` is neither rendered nor damaged. It replaces an earlier fit.

    A model of another recipe or of release 0.1.0 comes back as it is.
    """
    if not isinstance(model.head, DefaultHead):
        return model
    real = [dataset for dataset in real if len(dataset.frames)]
    samples, store = _samples(real, len(real)), store.with_featurizer(model.featurizer)
    grams = [store.grams(sample) for sample in samples]
    return _fit(model, grams, [_folds(sample.frames) for sample in samples])


def fit_to_grams(model: StyleModel, real: Sequence[np.ndarray]) -> StyleModel:
    """The same fit, from the Gram vectors (frames, crops, 2080) of each real dataset."""
    real = [grams for grams in real if len(grams)]
    samples = []
    for grams in real:
        rows = np.linspace(0, len(grams) - 1, frames_fitted(len(grams), len(real)))
        samples.append(grams[rows.round().astype(int)])
    return _fit(model, samples, [np.arange(len(one)) * _FOLDS // len(one) for one in samples])


def add_renderers(
    model: StyleModel, synthetic: Sequence[Dataset], store: FeatureStore
) -> StyleModel:
    """The model with one more render axis per dataset, fitted to no reference."""
    weights = model.head.state_dict()
    samples = _samples(synthetic, 1)
    means = [store.grams(sample).mean((0, 1), np.float64) for sample in samples]
    centred = torch.from_numpy(np.stack(means)) - weights["centre"]
    whitened = (centred @ weights["whitening"].double()).float()
    weights["rendered_means"] = torch.cat([weights["rendered_means"], whitened])
    checksums = [sample.frames["checksum"].to_list() for sample in samples]
    base = fingerprint(model.base_id, checksums)[:16]
    return replace(model, head=unfitted_head(weights), optimism=0.0, base=base)


def unfitted_head(weights: dict[str, torch.Tensor]) -> DefaultHead:
    """A head whose render axes are solved from the moments of training alone."""
    whitening, rendered = weights["whitening"].double(), weights["rendered_means"].double()
    axes = _render_axes(whitening, rendered, rendered[:0])
    return _with_fit(weights, *axes, torch.zeros_like(weights["allowances"]))


def frames_fitted(frames: int, sharing: int) -> int:
    """How many of a dataset's frames a fit sees, when this many datasets share the limit."""
    return min(frames, max(_MOST_FRAMES // sharing, 20))


def _samples(datasets: Sequence[Dataset], sharing: int) -> list[Dataset]:
    """Frames and datasets are chosen and ordered by their checksums alone."""
    samples = []
    for dataset in datasets:
        frames = dataset.frames.sort("checksum")
        samples.append(dataset.with_frames(frames.head(frames_fitted(len(frames), sharing))))
    return sorted(samples, key=lambda sample: sample.frames["checksum"].to_list())


def _folds(frames: pl.DataFrame) -> np.ndarray:
    """Each frame's fold. A drive stays in one, and a lone drive is cut into stretches."""
    if frames["drive"].n_unique() == 1:
        places = frames.select(pl.arg_sort_by("index", "frame").arg_sort()).to_series()
        return places.to_numpy() * _FOLDS // len(frames)
    first_of_drive = pl.col("checksum").min().over("drive")
    return frames.select(first_of_drive.rank("dense") % _FOLDS).to_series().to_numpy()


def _fit(model: StyleModel, grams: list[np.ndarray], folds: list[np.ndarray]) -> StyleModel:
    if not (grams and isinstance(model.head, DefaultHead)):
        return model
    reference = _Reference(model.head, grams)
    fold_of_frame = torch.from_numpy(np.concatenate(folds).astype(np.int64))
    whole = reference.solve(torch.ones_like(fold_of_frame, dtype=torch.bool))
    # The fit also bends to what is chance in these frames, so they score lower than other drives
    # of the same camera would. Leaving drives out in turn shows by how much.
    seen = reference.scores(*whole)
    unseen = seen.clone()
    for fold in fold_of_frame.unique():
        left_out = fold_of_frame == fold
        unseen[left_out] = reference.scores(*reference.solve(~left_out))[left_out]
    excess = reference.shares(torch.ones_like(left_out)).mean(dim=0) @ (unseen - seen)
    head = _with_fit(model.head.state_dict(), *whole)
    optimism = round(max(float(excess), 0.0), 3)
    return replace(model, head=head, optimism=optimism, base=model.base_id)


class _Reference:
    """What a head makes of the reference's frames, before any fit."""

    def __init__(self, head: DefaultHead, grams: list[np.ndarray]) -> None:
        self.head = head = cast(DefaultHead, load_head(head.state_dict())).to("cpu", torch.double)
        self.crops = torch.from_numpy(np.concatenate(grams)).double().sub_(head.centre)
        self.whitened = self.crops.mean(dim=1) @ head.whitening
        self.hidden, self.outputs = head.opinions(self.crops)
        self.moments = torch.stack([one.get_buffer("hidden_moment") for one in head.networks])
        sizes = torch.tensor([len(one) for one in grams])
        self.membership = torch.eye(len(grams)).repeat_interleave(sizes, dim=1).double()

    def shares(self, chosen: torch.Tensor) -> torch.Tensor:
        """(datasets, frames): the weights that take each dataset's mean over the chosen frames."""
        members = self.membership * chosen
        members = members[members.any(dim=1)]
        return members / members.sum(dim=1, keepdim=True)

    def solve(self, chosen: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The render axes' weights and biases, and the allowances, for the chosen frames."""
        head, shares = self.head, self.shares(chosen)
        axes = _render_axes(head.whitening, head.rendered_means, shares @ self.whitened)
        return *axes, self._allowances(shares.sum(dim=0) / max(len(shares), 1))

    def scores(
        self, weights: torch.Tensor, biases: torch.Tensor, allowances: torch.Tensor
    ) -> torch.Tensor:
        """Each frame's rendering plus damage."""
        rendering = rendering_part(self.crops @ weights.T + biases)
        damage = mean_damage(self.hidden, self.outputs, allowances, rendering)
        return (rendering + damage).mean(dim=(1, 2))

    def _allowances(self, shares: torch.Tensor) -> torch.Tensor:
        """The least change to each damage network under which these frames count as intact.

        A monochrome, foggy or noisy camera is not broken to those who own it. This is a logistic
        regression on the last hidden layer, whose penalty is the change in training crops' scores.
        """
        crops = self.hidden.shape[2]
        inputs, logits = self.hidden.flatten(1, 2), self.outputs.flatten(1, 2)[..., :1]
        weighted = inputs.mT * shares.repeat_interleave(crops) * _ALLOWANCE_WEIGHT / crops
        allowances = torch.zeros_like(self.moments[..., :1])
        for _ in range(_NEWTON_STEPS):
            scores = logits - inputs @ allowances
            # A bound on the loss's curvature (Jaakkola and Jordan), so that no step overshoots.
            sizes = scores.abs().clamp_min(1e-6).mT
            curvature = (weighted * ((sizes / 2).tanh() / (2 * sizes))) @ inputs + self.moments
            slope = weighted @ scores.sigmoid() - self.moments @ allowances
            allowances += torch.linalg.solve(curvature, slope)
        return allowances[..., 0]


def _render_axes(
    whitening: torch.Tensor, rendered_means: torch.Tensor, reference_means: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights and biases of Fisher discriminants that score real 0 and rendered 1.

    The means are whitened, so the scatter of training is the identity. Each dataset of the
    reference adds one direction to it, and the Woodbury identity inverts the sum.
    """
    means, count = reference_means, len(reference_means)
    real_mean = _REFERENCE_SHARE * means.sum(dim=0) / max(count, 1)
    gaps = rendered_means - real_mean
    inner = means @ means.T + torch.eye(count) * count / _REFERENCE_WEIGHT
    directions = gaps - torch.linalg.solve(inner, means @ gaps.T).T @ means
    # The floor matters only when the reference is itself much like a rendered dataset.
    directions /= (directions * gaps).sum(dim=1, keepdim=True).clamp_min(0.1)
    margins = _OWN_AXIS_MARGIN * (torch.arange(len(gaps)) > 0)
    weights, biases = directions @ whitening.T, -directions @ real_mean
    return weights / (1 - margins[:, None]), (biases - margins) / (1 - margins)


def _with_fit(
    weights: dict[str, torch.Tensor],
    axes: torch.Tensor,
    biases: torch.Tensor,
    allowances: torch.Tensor,
) -> DefaultHead:
    fit = {"axes.weight": axes, "axes.bias": biases, "allowances": allowances}
    return cast(DefaultHead, load_head(weights | fit))
