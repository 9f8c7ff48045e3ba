"""Weighing a score or its change against a limit, each with the clause that says why."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sedd_ops.gap.change import Change
from sedd_ops.gap.formats import is_banded, level_steps
from sedd_ops.gap.intervals import Estimate, student
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.sets import EmbeddedSet
from sedd_ops.gap.wording import counted, figure, percent, span
from sedd_ops.gap.worst import find_setbacks

Outcome = Literal["pass", "fail", "inconclusive"]
_GROWTHS = (1.5, 2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100)
# Identical builds must pass a tolerance of zero, whatever order their frames were summed in.
ROUNDING = 1e-9
LEAST_GAIN = 0.01  # a smaller gain may be no more than another processor's arithmetic
# One drive fails a build when its gap certainly grew by this many tolerances, and by this share.
DRIVE_TOLERANCES, DRIVE_GROWTH = 3, 0.15
# In kernel bandwidths: a rise in the gap's damage part that is no improvement, and one that fails.
SOME_DAMAGE, MUCH_DAMAGE = 0.1, 0.2

Split = Callable[[np.ndarray], dict[str, float]]  # the parts of an offset from the reference


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    clause: str
    more_data: float | None = None


def is_smaller(change: Change) -> bool:
    """Whether the gap certainly fell."""
    difference = change.difference
    return difference.high < -ROUNDING and -difference.value > LEAST_GAIN * change.before


def weigh_score(sedd1: Estimate, limit: float, candidate: EmbeddedSet) -> Finding:
    claim = f"its SEDD1 of {figure(sedd1.value)} (95% interval {span(sedd1.interval)})"
    return _weigh(sedd1, limit, candidate, claim=claim, limit_text=f"the limit of {figure(limit)}")


def weigh_change(
    change: Change,
    new: EmbeddedSet,
    old: str,
    reference: Reference,
    rule: GateRule,
    *,
    looks_as_before: bool,
) -> Finding:
    difference = change.difference
    value, low, high = (
        percent(amount / change.before, signed=True)
        if change.before
        else figure(amount, signed=True)
        for amount in (difference.value, *difference.interval)
    )
    how = counted(change.pairs, "paired scene") if change.pairs else "scenes not paired"
    interval = f"(95% interval {low} to {high}; {how})"
    if is_smaller(change):
        return Finding("pass", f"its SEDD1 changed by {value} from {old} {interval}")
    finding = _weigh(
        difference,
        rule.tolerance * change.before,
        new,
        claim=f"its change of {value} in SEDD1 from {old} {interval}",
        limit_text=f"the tolerance of {percent(rule.tolerance)}",
        hint="" if change.pairs else ", and rendering the same scenes in both helps most",
    )
    if finding.outcome == "pass" or not rule.tolerance:
        return finding

    # A share of a gap near zero is finer than any data can decide, and other traffic in the few
    # crops that the model sees widens the interval. A build that hardly changed still passes.
    is_open, shift = finding.outcome == "inconclusive", change.style_shift.high
    is_slight = shift <= rule.tolerance * reference.bandwidth
    if looks_as_before and (is_open or is_slight):
        clause = f"its pictures are those of {old}, but for traffic or a slight grade"
        return Finding("pass", clause)
    if is_open and is_slight and reference.floor and shift <= reference.floor.sedd1:
        moved = f"its style moved at most {figure(shift)} from {old}"
        return Finding("pass", f"{moved}, less than real footage differs from itself")
    return finding


def weigh_parts(
    new: EmbeddedSet, old: EmbeddedSet, reference: Reference, rule: GateRule
) -> list[Finding]:
    """A failure for each drive, and for the new scenes, if it is by itself much worse."""
    allowed = max(DRIVE_TOLERANCES * rule.tolerance, DRIVE_GROWTH)
    findings = []
    for setback in find_setbacks(new, old, reference, smallest=rule.max_broken):
        # A share of a gap near zero would be finer than any codec leaves a picture.
        if setback.least > allowed * max(setback.before, reference.bandwidth / 3):
            growth = percent(setback.growth / max(setback.before, ROUNDING))
            clause = f"{setback.part} lies {growth} further from real than {old.name} did"
            findings.append(Finding("fail", clause))
    return findings


def weigh_levels(
    by_score: list[Finding], new: EmbeddedSet, old: EmbeddedSet, rule: GateRule
) -> list[Finding]:
    """Amend the score's findings, since the model can take banding for realism."""
    steps = level_steps(new, old)
    if steps is None:
        return by_score
    after, before = steps
    if is_banded(after, before) and not rule.new_look:
        clause = f"it is banded: its levels lie {after:.0f} apart, and {before:.0f} in {old.name}"
        return [Finding("fail", clause), *by_score]
    if is_banded(before, after):
        doubt = f"but {old.name} is banded, which can flatter a score"
        return [
            Finding("inconclusive", f"{one.clause}, {doubt}") if one.outcome == "fail" else one
            for one in by_score
        ]
    return by_score


def added_damage(new: EmbeddedSet, old: EmbeddedSet, reference: Reference, split: Split) -> float:
    """How much the damage part of the gap rose, or 0 unless it certainly did.

    Damage hides the signs of rendering, so the whole gap may hardly move, or even fall.
    """
    after, before = (
        np.array([split(mean - reference.centre).get("damage", 0.0) for mean in one.unit_means])
        for one in (new, old)
    )
    if new.units.names == old.units.names:
        variance = np.var(after - before, ddof=1) / len(after)
    else:
        variance = after.var(ddof=1) / len(after) + before.var(ddof=1) / len(before)
    rise = float(after.mean() - before.mean())
    reach = student(min(len(after), len(before)) - 1) * math.sqrt(variance)
    return rise if rise > reach else 0.0


def _weigh(
    estimate: Estimate,
    limit: float,
    candidate: EmbeddedSet,
    *,
    claim: str,
    limit_text: str,
    hint: str = "",
) -> Finding:
    if estimate.high <= limit + ROUNDING:
        return Finding("pass", f"{claim} is within {limit_text}")
    if estimate.low > limit:
        return Finding("fail", f"{claim} is over {limit_text}")
    growth = _growth_to_decide(estimate, limit)
    if growth is None:
        advice = f"it lies so near that even {_GROWTHS[-1]} times the data might not decide"
    else:
        units = candidate.units
        have, noun = (len(candidate), "frame") if units.are_blocks else (units.drives, "drive")
        more = counted(math.ceil(have * (growth - 1)), f"more {noun}")
        if estimate.reference_share * growth > 1:
            more += ", and more real footage too"
        advice = f"about {growth:g} times the data ({more}) would decide"
    clause = f"{claim} may be on either side of {limit_text}; {advice}{hint}"
    return Finding("inconclusive", clause, growth)


def _growth_to_decide(estimate: Estimate, limit: float) -> float | None:
    """By what factor the data must grow for the interval to clear the limit, if the value held."""
    arm = (estimate.high if estimate.value <= limit else estimate.low) - estimate.value
    for growth in _GROWTHS:
        shrink = student(estimate.freedom * growth) / student(estimate.freedom) / math.sqrt(growth)
        if abs(arm) * shrink < abs(limit - estimate.value):
            return growth
    return None
