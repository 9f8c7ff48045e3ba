"""The default recipe's losses. Values are (rounds, copies, crops), with copies as in `Copy`."""

import torch
from torch.nn import functional

from sedd_ops.style.head import Reading
from sedd_ops.training.copies import BROKEN, INTACT, Copy

_CODEC_WEIGHT = 8.0
_FRAME_WEIGHT = 10.0


def contrastive_loss(
    embeddings: torch.Tensor, labels: torch.Tensor, temperature: float
) -> torch.Tensor:
    """NT-Xent with every frame of a class as a positive. Each class needs two rows or none.

    Similarity is minus the squared distance, not the cosine, because real frames lie at the origin.
    """
    itself = torch.eye(len(labels), dtype=torch.bool)
    squared = (embeddings[:, None] - embeddings).square().sum(dim=-1)
    log_shares = (-squared / temperature).masked_fill(itself, -torch.inf).log_softmax(dim=1)
    positive = (labels[:, None] == labels) & ~itself
    return -(log_shares.where(positive, 0).sum(dim=1) / positive.sum(dim=1)).mean()


def center_loss(reading: Reading, labels: torch.Tensor) -> torch.Tensor:
    """Real crops gather at the origin; a renderer's at unreality 1, around its own mean style."""
    members = functional.one_hot(labels).float()  # (rounds, classes)
    styles = reading.style.mean(dim=2)
    centres = members.T @ styles[:, Copy.BASE] / members.sum(dim=0).clamp_min(1)[:, None]
    is_rendered = (labels > 0).float()[:, None, None]
    own = is_rendered * (members @ centres)[:, None]
    off_style = (styles - own).square().sum(dim=-1).mean()
    return off_style + (reading.unreality[:, INTACT] - is_rendered).square().mean()


def origin_loss(reading: Reading, labels: torch.Tensor) -> torch.Tensor:
    """Renders stay renders however broken, and intact crops show no damage."""
    logits = reading.render_logit
    is_rendered = (labels > 0).float()[:, None, None].expand_as(logits)
    errors = functional.binary_cross_entropy_with_logits(logits, is_rendered, reduction="none")
    still_rendered = (errors * is_rendered)[:, BROKEN].mean()
    return errors[:, INTACT].mean() + still_rendered + 0.5 * reading.damage[:, INTACT].mean()


def invariance_loss(unreality: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """A codec, a size or a grade moves no crop, and above all no frame."""
    shifts = unreality[:, Copy.RECODED : Copy.DAMAGED] - unreality[:, Copy.BASE, None]
    squares = shifts.square().mean(dim=2) + _FRAME_WEIGHT * shifts.mean(dim=2).square()
    # What remains after the squares is a slight, steady drop for stored renders.
    drop = -(shifts[:, : Copy.RESIZED] * (labels > 0)[:, None, None]).mean()
    return (squares * torch.tensor([_CODEC_WEIGHT, 1.0, 1.0])).mean() + drop


def ranking_loss(unreality: torch.Tensor, margins: torch.Tensor) -> torch.Tensor:
    """Damage raises a crop by at least its margin, and worse damage raises it further."""
    broken = unreality[:, BROKEN]
    # Detached, or the loss could be met by making intact renders look real.
    shortfall = (unreality[:, Copy.BASE, None].detach() + margins - broken).relu()
    step = (margins.diff(dim=1) / 2 - broken.diff(dim=1)).relu()
    return functional.smooth_l1_loss(shortfall, torch.zeros_like(shortfall)) + step.square().mean()
