"""The rounds of copies that the damage networks learn from, and how batches of them are drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from sedd_ops.training.copies import BROKEN, Copy, Round

_RIDGE = 0.003  # of the network's inputs
# Noise on those inputs. Without a part that a frame's crops share, the network would learn to
# average it away, and then take any unknown camera's peculiarities for faults.
_CROP_NOISE = 0.5
_FRAME_NOISE = 0.15
_CAMERA_NOISE = 0.7  # along the directions in which datasets differ
_LOCAL_FAULTS = 0.15  # the share of rounds whose faults spare some crops
_SPARED_CROPS = 0.6


@dataclass(frozen=True)
class Batch:
    """Values are (rounds, copies, crops), with copies as in `Copy`."""

    inputs: torch.Tensor  # with a last axis of whitened components
    scores: torch.Tensor  # on a render axis
    # From 0 to 1, how plainly a crop differs from its base, and from the copy before it. Blurring
    # a clear sky does nothing to it, and the network should not learn to call that damage.
    visibility: torch.Tensor
    step_visibility: torch.Tensor
    is_rendered: torch.Tensor  # (rounds,)


class Examples:
    def __init__(
        self,
        datasets: Sequence[torch.Tensor],
        variances: torch.Tensor,
        is_rendered: torch.Tensor,
        shares: torch.Tensor,
        axis: torch.Tensor,
        unseen_axes: Sequence[torch.Tensor],
    ) -> None:
        """Each dataset is (frames, rounds, copies, crops, components), about the real mean.

        `axis` has learned to ignore what the copies do to these very datasets, which it will not
        do for a user's. So a copy's score moves as it does on the dataset's entry in
        `unseen_axes`, which was fitted without that dataset.
        """
        sizes = torch.tensor([len(Round) * len(one) for one in datasets])
        self.is_rendered = is_rendered.repeat_interleave(sizes)
        self._chances = (shares / sizes).repeat_interleave(sizes)
        self._rounds = torch.cat(list(datasets)).flatten(0, 1)
        self.scales = (variances + _RIDGE).rsqrt()
        means = torch.stack([one[:, Round.AS_IT_IS, Copy.BASE].mean((0, 1)) for one in datasets])
        self._cameras = means * self.scales / math.sqrt(len(means))

        move_scales = (variances + 10 * _RIDGE).rsqrt()
        measures = []
        for dataset, unseen_axis in zip(datasets, unseen_axes, strict=True):
            for frames in dataset.split(16):
                rounds = frames.flatten(0, 1).float()
                moves, steps = rounds - rounds[:, :1], rounds - rounds.roll(1, dims=1)
                lengths = [(one * move_scales).norm(dim=-1) for one in (moves, steps)]
                measures.append(torch.stack([moves @ unseen_axis, *lengths]))
        self._score_moves, moves, steps = torch.cat(measures, dim=1)
        self._base_scores = self._rounds[:, :1].float() @ axis
        usual = moves[:, Copy.JPEG : Copy.SOFTENED].quantile(0.75).clamp_min(1e-3)
        self._visibility = -torch.expm1(-((moves / (0.8 * usual)) ** 4))
        self._step_visibility = -torch.expm1(-((steps / (0.5 * usual)) ** 2))

    def __len__(self) -> int:
        return len(self._rounds)

    def choose(self, count: int) -> torch.Tensor:
        return torch.multinomial(self._chances, count, replacement=True)

    def inputs(self, chosen: torch.Tensor) -> torch.Tensor:
        return self._rounds[chosen].float().mul_(self.scales)

    def draw(self, count: int) -> Batch:
        chosen = self.choose(count)
        inputs, is_rendered = self.inputs(chosen), self.is_rendered[chosen]
        _, copies, crops, components = inputs.shape

        is_local = torch.rand(count, 1) < _LOCAL_FAULTS
        rounds, spared = (is_local & (torch.rand(count, crops) < _SPARED_CROPS)).nonzero().T
        inputs[rounds, BROKEN, spared] = inputs[rounds, :1, spared]
        is_changed = torch.ones(count, copies, crops)
        is_changed[rounds, BROKEN, spared] = 0

        # The copies of a crop share their noise, so that they can still be compared.
        noise = _CROP_NOISE * torch.randn(count, 1, crops, components)
        noise += _FRAME_NOISE * torch.randn(count, 1, 1, components)
        noise += _CAMERA_NOISE * torch.randn(count, 1, 1, len(self._cameras)) @ self._cameras
        # Unseen renderers score lower than those of training, and unseen cameras higher.
        factor, offset = torch.rand(2, count, 1, 1)
        offset[is_rendered] = 0
        base_scores = self._base_scores[chosen] * (0.45 + 0.6 * factor) + 0.3 * offset
        return Batch(
            inputs.add_(noise),
            base_scores + self._score_moves[chosen] * is_changed,
            self._visibility[chosen] * is_changed,
            self._step_visibility[chosen] * is_changed,
            is_rendered,
        )
