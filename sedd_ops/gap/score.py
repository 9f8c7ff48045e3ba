"""SEDD1, the distance between mean embeddings, and SEDD2, the unbiased squared MMD."""

from dataclasses import replace

import numpy as np

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.distances import kernel_means
from sedd_ops.gap.intervals import Estimate, Term, length_of_means, length_of_products, unbiased_mmd
from sedd_ops.gap.reference import MOST_KERNEL_FRAMES, Gap, Reference
from sedd_ops.gap.sets import FEWEST_DRIVES, FEWEST_FRAMES, EmbeddedSet

__all__ = ["Gap", "estimate_sedd1", "measure_gap", "measure_own_gap"]


def measure_gap(candidate: EmbeddedSet, reference: Reference) -> Gap:
    """Both scores with 95% intervals, which allow for the sampling of drives on both sides."""
    as_fitted = _sedd1_as_fitted(candidate, reference)
    sedd1 = reference.allow_for_fit(as_fitted)
    sample, real = candidate.sample(MOST_KERNEL_FRAMES), reference.sample
    side = (sample.embeddings, sample.units.of_frame)
    own = kernel_means(*side, *side, bandwidth=real.bandwidth)
    cross = kernel_means(*side, real.embeddings, real.unit_of_frame, bandwidth=real.bandwidth)
    products = np.block([[own, cross], [cross.T, real.kernel_means]])
    terms = [Term(1, sample.units.counts), *real.terms]
    sedd2 = unbiased_mmd(terms, products)
    low, high = _sedd2_interval(sedd2, length_of_products(terms, products))
    if low > 0 and as_fitted.low > 0:
        low *= (sedd1.low / as_fitted.low) ** 2

    notes = list(candidate.units.notes)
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
        sedd2_interval=(low, high),
        notes=tuple(notes),
    )


def estimate_sedd1(candidate: EmbeddedSet, reference: Reference) -> Estimate:
    """SEDD1 alone, in time linear in the frames."""
    return reference.allow_for_fit(_sedd1_as_fitted(candidate, reference))


def _sedd1_as_fitted(candidate: EmbeddedSet, reference: Reference) -> Estimate:
    candidate.require_enough()
    terms = [Term(1, candidate.units.counts), *reference.terms]
    return length_of_means(terms, np.concatenate([candidate.unit_means, reference.unit_means]))


def measure_own_gap(name: str, reference: Reference) -> Gap:
    """A reference set's own row: half of its drives against the reference without them."""
    own = next((real for real in reference.sets if real.name == name), None)
    found = len(own) if own else 0
    # What stays behind must leave the reference enough frames, and this set at least one.
    must_stay = max(1, FEWEST_FRAMES - (len(reference) - found))
    scored = _half_of_the_units(own, must_stay) if own else None
    if own is None or scored is None:
        raise SeddError(
            f"{name}: too few reference frames to compare with each other: found {found}, need "
            f"at least {FEWEST_FRAMES + must_stay} in drives that can be divided; "
            "add more real footage."
        )
    rest = reference.replacing(own.take(np.flatnonzero(~scored)))
    gap = measure_gap(own.take(np.flatnonzero(scored)), rest)
    note = f"{gap.frames:,} of its {found:,} frames against the rest of the reference."
    return replace(gap, notes=(note, *gap.notes))


def _half_of_the_units(embedded: EmbeddedSet, must_stay: int) -> np.ndarray | None:
    """Mark the frames of shuffled whole units, as near to half of all frames as they allow."""
    counts = embedded.units.counts
    order = np.random.default_rng(0).permutation(len(counts))
    taken = np.cumsum(counts[order])
    left = len(embedded) - taken
    allowed = (taken >= FEWEST_FRAMES) & (left >= must_stay)
    if not allowed.any():
        return None
    last = np.where(allowed, abs(taken - left), np.inf).argmin()
    return np.isin(embedded.units.of_frame, order[: last + 1])


def _sedd2_interval(sedd2: float, length: Estimate) -> tuple[float, float]:
    low = length.low**2
    if 0 < low < sedd2:
        # A few drives that happen to be alike raise SEDD2 and hide their variance at the same
        # time, so the plain lower end is too high. Its distance from the score, on a log scale,
        # is doubled at five drives and hardly grows at fifty. The factor is empirical.
        stretch = 1 + min((FEWEST_DRIVES - 1) / length.freedom, 1)
        low = sedd2 * (low / sedd2) ** stretch
    return min(low, sedd2), max(length.high**2, sedd2)
