"""The real-against-real floor: the gap that chance alone puts between halves of the reference."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from sedd_ops.gap.intervals import LEVEL, Term
from sedd_ops.gap.score import Gap, unbiased_mmd
from sedd_ops.gap.sets import FEWEST_FRAMES

if TYPE_CHECKING:
    from sedd_ops.gap.reference import Reference

SPLITS = 100


def measure_floor(reference: "Reference") -> Gap | None:
    """The median over random halvings of the drives, with the range that holds 95% of them."""
    if sum(len(real) for real in reference.sets if len(real) > 1) < 2 * FEWEST_FRAMES:
        return None
    sedd1 = [
        np.linalg.norm(np.concatenate([t.weight * t.shares for t in terms]) @ means)
        for terms, units in _halvings(reference)
        for means in [reference.unit_means[units]]
    ]
    sample = reference.sample
    sedd2 = [
        unbiased_mmd(terms, sample.kernel_means[np.ix_(units, units)])
        for terms, units in _halvings(sample)
    ]
    marks = [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2]
    (low1, low2), (median1, median2), (high1, high2) = np.quantile([sedd1, sedd2], marks, axis=1)
    few = ", ".join(real.name for real in reference.sets if real.units.are_blocks)
    return Gap(
        frames=len(reference),
        drives=sum(real.units.drives for real in reference.sets),
        sedd1=float(median1),
        sedd2=float(median2),
        sedd1_interval=(float(low1), float(high1)),
        sedd2_interval=(float(low2), float(high2)),
        notes=(f"Halved in blocks of frames, for lack of drives: {few}.",) if few else (),
    )


def _halvings(reference: "Reference") -> Iterator[tuple[list[Term], np.ndarray]]:
    """Each dataset is halved by itself, so that both sides keep the reference's equal weights."""
    rng = np.random.default_rng(0)
    counts = np.concatenate([term.counts for term in reference.terms])
    ends = np.cumsum([len(term.counts) for term in reference.terms])
    divisible = [units for units in np.split(np.arange(ends[-1]), ends[:-1]) if len(units) > 1]
    for _ in range(SPLITS):
        halves = [half for units in divisible for half in np.array_split(rng.permutation(units), 2)]
        terms = [Term((-1) ** i / len(divisible), counts[half]) for i, half in enumerate(halves)]
        yield terms, np.concatenate(halves)
