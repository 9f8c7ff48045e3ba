"""SEDD1, the distance between mean embeddings, and SEDD2, the unbiased squared MMD."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import kernel_means
from sedd_ops.gap.intervals import Estimate, Term, length_of_means, length_of_products
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.units import FEWEST_DRIVES, Units

if TYPE_CHECKING:
    from sedd_ops.gap.reference import Reference

MOST_KERNEL_FRAMES = 5000


@dataclass(frozen=True)
class Gap:
    frames: int
    drives: int
    sedd1: float
    sedd2: float
    sedd1_interval: tuple[float, float]
    sedd2_interval: tuple[float, float]
    notes: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Gap":
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**values)


def measure_gap(candidate: EmbeddedSet, reference: "Reference") -> Gap:
    """Both scores with 95% intervals, which allow for the sampling of drives on both sides."""
    sedd1 = estimate_sedd1(candidate, reference)
    sample, real = candidate.sample(MOST_KERNEL_FRAMES), reference.sample
    side = (sample.embeddings, sample.units.of_frame)
    own = kernel_means(*side, *side, bandwidth=real.bandwidth)
    cross = kernel_means(*side, real.embeddings, real.unit_of_frame, bandwidth=real.bandwidth)
    products = np.block([[own, cross], [cross.T, real.kernel_means]])
    terms = [Term(1, sample.units.counts), *real.terms]
    sedd2 = unbiased_mmd(terms, products)

    notes = list(block_notes(candidate.units))
    if shared := candidate.lost.get("shared"):
        notes.append(f"Frames also in the reference or in training were left out: {shared:,}.")
    if len(sample) < len(candidate) or len(real) < len(reference):
        notes.append(
            f"SEDD2 uses a seeded sample: {len(sample):,} of {len(candidate):,} frames "
            f"against {len(real):,} of the reference's {len(reference):,}."
        )
    return Gap(
        frames=len(candidate),
        drives=candidate.units.drives,
        sedd1=sedd1.value,
        sedd2=sedd2,
        sedd1_interval=sedd1.interval,
        sedd2_interval=_sedd2_interval(sedd2, length_of_products(terms, products)),
        notes=tuple(notes),
    )


def estimate_sedd1(candidate: EmbeddedSet, reference: "Reference") -> Estimate:
    """SEDD1 alone, in time linear in the frames."""
    candidate.require_enough()
    terms = [Term(1, candidate.units.counts), *reference.terms]
    return length_of_means(terms, np.concatenate([candidate.unit_means, reference.unit_means]))


def measure_own_gap(name: str, reference: "Reference") -> Gap:
    """A reference set's own row: half of its drives against the reference without them."""
    own = next((real for real in reference.sets if real.name == name), None)
    needed = max(FEWEST_FRAMES + 1, 2 * FEWEST_FRAMES - len(reference) + len(own or ()))
    if own is not None:
        counts = own.units.counts
        order = np.random.default_rng(0).permutation(len(counts))
        taken = np.cumsum(counts[order])
        left = len(own) - taken
        allowed = (taken >= FEWEST_FRAMES) & (left >= needed - FEWEST_FRAMES)
        if allowed.any():
            last = np.where(allowed, abs(taken - left), np.inf).argmin()
            scored = np.isin(own.units.of_frame, order[: last + 1])
            rest = reference.replacing(own.take(np.flatnonzero(~scored)))
            gap = measure_gap(own.take(np.flatnonzero(scored)), rest)
            note = f"{gap.frames:,} of its {len(own):,} frames against the rest of the reference."
            return replace(gap, notes=(note, *gap.notes))
    raise SeddError(
        f"{name}: too few reference frames to compare with each other: found {len(own or ())}, "
        f"need at least {needed} in drives that can be divided; add more real footage."
    )


def unbiased_mmd(terms: Sequence[Term], products: np.ndarray) -> float:
    """The squared MMD from the units' mean kernels, less each frame's pair with itself."""
    weights = np.concatenate([term.weight * term.shares for term in terms])
    total, start = weights @ products @ weights, 0
    for term in terms:
        own = slice(start, start := start + len(term.counts))
        within = term.shares @ products[own, own] @ term.shares
        total -= term.weight**2 * (1 - within) / max(term.counts.sum() - 1, 1)
    return float(total)


def _sedd2_interval(sedd2: float, length: Estimate) -> tuple[float, float]:
    low = length.low**2
    if 0 < low < sedd2:
        # A few drives that happen to be alike raise SEDD2 and hide their variance at the same
        # time, so the lower arm is stretched: twofold at five drives, hardly at all at fifty.
        low = sedd2 * (low / sedd2) ** (1 + min(4 / length.freedom, 1))
    return min(low, sedd2), max(length.high**2, sedd2)


def block_notes(units: Units) -> tuple[str, ...]:
    if not units.are_blocks:
        return ()
    these = "this drive" if units.drives == 1 else f"these {units.drives} drives"
    return (
        f"With fewer than {FEWEST_DRIVES} drives, the interval comes from blocks of frames "
        f"and describes {these} only.",
    )
