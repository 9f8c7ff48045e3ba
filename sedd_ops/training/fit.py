"""Fit a default head to the real footage that it will measure gaps to, in closed form.

The arithmetic is in double precision and then rounded, so that the number of threads does not
change a fitted model's id.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch.nn import functional

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.style.head import DefaultHead, load_head
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore

_MOST_FRAMES = 400  # of a whole reference, or of one training dataset
_REFERENCE_SHARE = 0.3  # of the real side, beside the cameras of training
_REFERENCE_WEIGHT = 3.0  # how firmly a render axis is turned away from the reference
_OWN_AXIS_MARGIN = 0.2  # an axis from one dataset is noisier, so it starts to count later
_ALLOWANCE_WEIGHT = 30.0  # of the reference's crops, against keeping the damage score as trained
_NEWTON_STEPS = 8


def fit_to_reference(model: StyleModel, real: Sequence[Dataset], store: FeatureStore) -> StyleModel:
    """The model under which `real` is neither rendered nor damaged. It replaces an earlier fit.

    A model of another recipe or of release 0.1.0 comes back as it is.
    """
    real = [dataset for dataset in real if len(dataset.frames)]
    if not (real and isinstance(model.head, DefaultHead)):
        return model
    grams = _sampled_grams(real, len(real), store.with_featurizer(model.featurizer))
    return fit_to_grams(model, grams)


def fit_to_grams(model: StyleModel, real: Sequence[np.ndarray]) -> StyleModel:
    """The same fit, from the Gram vectors (frames, crops, 2080) of each real dataset."""
    real = [grams for grams in real if len(grams)]
    if not (real and isinstance(model.head, DefaultHead)):
        return model
    crops = []
    for grams in real:
        rows = np.linspace(0, len(grams) - 1, frames_fitted(len(grams), len(real)))
        crops.append(torch.tensor(grams[rows.round().astype(int)]).flatten(0, 1).double())
    return replace(model, head=fitted_head(model.head, crops))


def add_renderers(
    model: StyleModel, synthetic: Sequence[Dataset], store: FeatureStore
) -> StyleModel:
    """The model with one more render axis per dataset, fitted to no reference."""
    head = cast(DefaultHead, model.head)
    samples = _sampled_grams(synthetic, 1, store)
    means = torch.from_numpy(np.stack([grams.mean((0, 1), np.float64) for grams in samples]))
    whitened = ((means - head.centre) @ head.whitening.double()).float()
    rendered_means = torch.cat([head.rendered_means, whitened])
    return replace(model, head=fitted_head(head, [], rendered_means))


def fitted_head(
    head: DefaultHead,
    reference: Sequence[torch.Tensor],
    rendered_means: torch.Tensor | None = None,
) -> DefaultHead:
    """`reference` holds the Gram vectors (crops, 2080) of each real dataset, and may be empty."""
    weights = {name: tensor.cpu().double() for name, tensor in head.state_dict().items()}
    if rendered_means is not None:
        weights["rendered_means"] = rendered_means.double()
    centred = [crops - weights["centre"] for crops in reference]
    axes, offsets = _render_axes(weights["whitening"], weights["rendered_means"], centred)
    allowance = _damage_allowance(head, centred)
    weights |= {"axes.weight": axes, "axes.bias": offsets}
    weights |= {"damage_allowance.weight": allowance[None, :-1]}
    weights |= {"damage_allowance.bias": allowance[-1:]}
    return cast(DefaultHead, load_head(weights))


def frames_fitted(frames: int, sharing: int) -> int:
    """How many of a dataset's frames a fit sees, when this many datasets share the limit."""
    return min(frames, max(_MOST_FRAMES // sharing, 20))


def _sampled_grams(
    datasets: Sequence[Dataset], sharing: int, store: FeatureStore
) -> list[np.ndarray]:
    """Each dataset's Gram vectors, chosen and ordered by the frames' checksums alone."""
    samples = []
    for dataset in datasets:
        frames = dataset.frames.sort("checksum")
        samples.append(dataset.with_frames(frames.head(frames_fitted(len(frames), sharing))))
    samples.sort(key=lambda sample: sample.frames["checksum"].to_list())
    return [store.grams(sample) for sample in samples]


def _render_axes(
    whitening: torch.Tensor, rendered_means: torch.Tensor, reference: Sequence[torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights and biases of Fisher discriminants that score real 0 and rendered 1.

    After whitening, the scatter of training is the identity, and each dataset of the reference
    adds one direction to it. The Woodbury identity inverts the sum.
    """
    real_mean = torch.zeros_like(rendered_means[0])
    directions = gaps = rendered_means
    if reference:
        means = torch.stack([crops.mean(dim=0) for crops in reference]) @ whitening
        real_mean = _REFERENCE_SHARE * means.mean(dim=0)
        gaps = rendered_means - real_mean
        inner = means @ means.T + torch.eye(len(means)) * len(means) / _REFERENCE_WEIGHT
        directions = gaps - torch.linalg.solve(inner, means @ gaps.T).T @ means
    # The floor matters only when the reference is itself one of the rendered datasets.
    directions = directions / (directions * gaps).sum(dim=1, keepdim=True).clamp_min(0.1)
    margins = _OWN_AXIS_MARGIN * (torch.arange(len(gaps)) > 0)
    weights, biases = directions @ whitening.T, -directions @ real_mean
    return weights / (1 - margins[:, None]), (biases - margins) / (1 - margins)


def _damage_allowance(head: DefaultHead, reference: Sequence[torch.Tensor]) -> torch.Tensor:
    """The least change to the damage score under which the reference's crops count as intact.

    A monochrome, foggy or noisy camera is not broken to those who own it. This is a logistic
    regression on the last hidden layer, whose penalty is the change in training crops' scores.
    """
    moment = head.hidden_moment.cpu().double()
    allowance = torch.zeros_like(moment[0])
    if not reference:
        return allowance
    precise = copy.deepcopy(head).cpu().double()
    hidden = precise.activations(precise.features(torch.cat(list(reference))))
    logits, inputs = precise.damage(hidden)[:, 0], functional.pad(hidden, (0, 1), value=1)
    shares = torch.cat([torch.full_like(crops[:, 0], 1 / len(crops)) for crops in reference])
    weighted = inputs.T * shares * _ALLOWANCE_WEIGHT / len(reference)
    for _ in range(_NEWTON_STEPS):
        chances = (logits - inputs @ allowance).sigmoid()
        # The constant keeps steps short where the sigmoid is flat.
        curvature = (weighted * (chances * (1 - chances) + 0.02)) @ inputs + moment
        allowance += torch.linalg.solve(curvature, weighted @ chances - moment @ allowance)
    return allowance
