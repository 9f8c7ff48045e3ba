"""How SEDD1 changed from one set to another, in pairs where they hold the same scenes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sedd_ops.gap.intervals import (
    LEVEL,
    TINY,
    Estimate,
    Term,
    by_term,
    joint_freedom,
    length_of_means,
    ratio_interval,
    student,
)
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.scenes import pair_rows
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet, group_means

# With fewer partners than this, the old set's other scenes are needed to compare the rest with.
PAIRED_SHARE = 0.9
# How many times its estimate the noise in a squared gap may be. With four degrees of freedom, the
# fewest that five drives give, a variance stays under twice its mean nine times in ten.
MOST_NOISE = 2
# A gap counts as measured when it is three standard errors long, so its square nine times noise.
CLEAR_OF_NOISE = 9


@dataclass(frozen=True)
class Change:
    before: float  # SEDD1 of the frames that were compared
    after: float
    difference: Estimate  # after - before
    share_interval: tuple[float, float] | None  # None when `before` may be zero
    style_shift: Estimate  # the distance between the two sets' own centres
    pairs: int  # 0 when the sets were compared whole
    notes: tuple[str, ...]

    @property
    def share(self) -> float | None:
        """The difference as a share of the earlier gap."""
        return self.difference.value / self.before if self.before else None

    def as_dict(self) -> dict[str, Any]:
        return {
            "before": self.before,
            "after": self.after,
            "difference": self.difference.value,
            "difference_interval": list(self.difference.interval),
            "share": self.share,
            "share_interval": self.share_interval and list(self.share_interval),
            "style_shift": self.style_shift.value,
            "style_shift_interval": list(self.style_shift.interval),
            "pairs": self.pairs,
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class _Side:
    term: Term
    means: np.ndarray  # (units, dimensions)
    units: tuple[str, ...]

    @classmethod
    def of(cls, embedded: EmbeddedSet) -> "_Side":
        return cls(Term(1, embedded.units.counts), embedded.unit_means, embedded.units.names)


def measure_change(
    new: EmbeddedSet, old: EmbeddedSet, reference: Reference, *, level: float = LEVEL
) -> Change:
    new.require_enough()
    old.require_enough()
    new_rows, old_rows = pair_rows(new.frames, old.frames)
    paired = len(new_rows) >= max(PAIRED_SHARE * len(new), FEWEST_FRAMES)
    notes = []
    if paired:
        if len(new_rows) < max(len(new), len(old)):
            notes.append(_pairing_note(len(new_rows), new, old))
        after = _Side.of(new)
        before = replace(after, means=_partner_means(new, old, new_rows, old_rows))
        shift = length_of_means([after.term], after.means - before.means)
    else:
        after, before = _Side.of(new), _Side.of(old)
        terms = [after.term, replace(before.term, weight=-1)]
        shift = length_of_means(terms, np.concatenate([after.means, before.means]))
    notes += new.units.notes or (() if paired else old.units.notes)

    same_drives = not new.units.are_blocks and set(after.units) == set(before.units)
    linked = same_drives or len(new_rows) > 0
    gaps, noises, parts = _linearise(after, before, reference, linked=linked)
    variances = [float(np.square(errors @ [1, -1]).sum()) for errors, _ in parts]
    freedom = joint_freedom(variances, [freedom for _, freedom in parts])
    reach = student(freedom, level)
    errors = reach * np.concatenate([errors for errors, _ in parts])
    # A gap cannot change by more than the set itself moved, however little of the reference is
    # known. This is what lets a build that barely changed pass.
    bound = shift.value + (shift.high - shift.value) * reach / student(freedom)
    value = float(gaps[0] - gaps[1])
    # Nor can it fall by more than all of itself.
    low, high = np.clip(_difference_interval(gaps, noises, errors), -min(bound, gaps[1]), bound)
    from_reference = sum(variances[-len(reference.sets) :]) / max(sum(variances), TINY)
    return Change(
        before=float(gaps[1]),
        after=float(gaps[0]),
        difference=Estimate(
            value, min(float(low), value), max(float(high), value), freedom, from_reference
        ),
        share_interval=_share_interval(gaps, noises, errors),
        style_shift=shift,
        pairs=len(new_rows) if paired else 0,
        notes=tuple(notes),
    )


def _partner_means(
    new: EmbeddedSet, old: EmbeddedSet, new_rows: np.ndarray, old_rows: np.ndarray
) -> np.ndarray:
    """The old set's mean over each of the new set's units.

    A new scene has no partner, and is set against the mean of those that the others have.
    """
    counts = new.units.counts
    units, of_pair = np.unique(new.units.of_frame[new_rows], return_inverse=True)
    pairs, means = np.bincount(of_pair), group_means(old.embeddings, of_pair, old_rows)
    centre = pairs @ means / pairs.sum()
    partners = np.tile(centre, (len(counts), 1))
    partners[units] += (means - centre) * (pairs / counts[units])[:, None]
    return partners


def _pairing_note(pairs: int, new: EmbeddedSet, old: EmbeddedSet) -> str:
    note = (
        f"Compared in pairs on the {pairs:,} scenes that both hold, of {len(new):,} in "
        f"{new.name} and {len(old):,} in {old.name}."
    )
    if pairs < len(new):
        note += f" The other {len(new) - pairs:,} count too, against the mean of {old.name}."
    return note


def _linearise(
    after: _Side, before: _Side, reference: Reference, *, linked: bool
) -> tuple[np.ndarray, np.ndarray, list[tuple[np.ndarray, float]]]:
    """Both gaps, the noise that their squares hold, and the independent sources of their errors.

    A source is a (units, 2) array of what each unit does to each gap, with its degrees of freedom.
    """
    sides = (after, before)
    offsets = np.stack([side.term.shares @ side.means - reference.centre for side in sides])
    gaps = np.linalg.norm(offsets, axis=1)
    directions = offsets / np.maximum(gaps, TINY)[:, None]
    own = [side.term.deviations(side.means) for side in sides]
    real_means = by_term(reference.terms, reference.unit_means)
    real = [term.deviations(m) for term, m in zip(reference.terms, real_means, strict=True)]
    noise = np.array([np.square(d).sum() for d in own]) + sum(np.square(d).sum() for d in real)

    if linked:
        # A drive that both sets hold pulls both gaps at once, which mostly cancels.
        names = sorted({*after.units, *before.units})
        errors = np.zeros((len(names), 2))
        for i, side in enumerate(sides):
            errors[[names.index(unit) for unit in side.units], i] = own[i] @ directions[i]
        parts = [(errors, min(after.term.freedom, before.term.freedom))]
    else:
        parts = [
            (np.outer(own[i] @ directions[i], np.eye(2)[i]), side.term.freedom)
            for i, side in enumerate(sides)
        ]
    parts += [(d @ directions.T, t.freedom) for d, t in zip(real, reference.terms, strict=True)]
    return gaps, noise, parts


def _difference_interval(
    gaps: np.ndarray, noises: np.ndarray, errors: np.ndarray
) -> tuple[float, float]:
    """The interval of a - b, found as (a^2 - b^2) / (a + b).

    Noise biases a length upward. It adds a known amount to a square, which can be subtracted.
    """
    squares, total = (gaps**2 - noises) @ [1, -1], gaps.sum()
    pulls = np.stack([errors @ (2 * gaps * [1, -1]), errors.sum(axis=1)], axis=1)
    low, high = ratio_interval(squares, total, pulls)
    # The divisor keeps its bias. Near the floor much of it is noise, which would shrink the
    # difference, so an end that reaches away from zero is divided by the least true a + b instead.
    least_total = np.sqrt(np.maximum(gaps**2 - MOST_NOISE * noises, 0)).sum()

    def with_least_total(end: float) -> float:
        if end <= 0 or np.isinf(end):
            return end
        end_of_squares = end * total
        # a + b is never under |a - b|, and so never under the root of |a^2 - b^2|.
        return max(end, end_of_squares / max(least_total, np.sqrt(end_of_squares)))

    return -with_least_total(-low), with_least_total(high)


def _share_interval(
    gaps: np.ndarray, noises: np.ndarray, errors: np.ndarray
) -> tuple[float, float] | None:
    """The interval of after / before - 1. It spans the readings with and without their bias."""
    unbiased = np.sqrt(np.maximum(gaps**2 - noises, 0))
    ends = [
        end for after, before in (gaps, unbiased) for end in ratio_interval(after, before, errors)
    ]
    # A share of a gap that is itself mostly noise would mislead.
    if gaps[1] ** 2 <= CLEAR_OF_NOISE * noises[1] or np.isinf(ends).any():
        return None
    return float(max(min(ends), 0) - 1), float(max(ends) - 1)
