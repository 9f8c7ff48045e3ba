"""The verdict that a renderer's CI can block a merge on."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.change import Change, measure_change
from sedd_ops.gap.health import Health, check_health, health_failures
from sedd_ops.gap.intervals import Estimate, student
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import AppliedRule, GateRule
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import counted, figure, percent, span
from sedd_ops.gap.worst import Offender, find_worst

Outcome = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Outcome, int] = {"fail": 1, "inconclusive": 3, "pass": 0}  # the gravest first
_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
_GROWTHS = (1.5, 2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100)
NAMED = 5
# Identical builds must pass a tolerance of zero, whatever order their frames were summed in.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Verdict:
    name: str
    outcome: Outcome
    reason: str
    rule: AppliedRule
    health: Health
    sedd1: Estimate | None = None  # None when too few frames were left to score
    baseline: str | None = None
    change: Change | None = None
    improved: bool = False  # the gap is certainly smaller, and nothing else is wrong
    more_data: float | None = None  # when inconclusive: about how many times the data would decide
    worst_drives: tuple[Offender, ...] = ()
    worst_frames: tuple[Offender, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def unjudged(cls, name: str, rule: GateRule, reason: str) -> "Verdict":
        """The verdict on what could not be judged. It fails, so that nothing slips through."""
        health = Health(read=0, excluded={}, broken={}, broken_frames=())
        applied = AppliedRule(**rule.model_dump())
        return cls(name, "fail", reason, applied, health, baseline=rule.against)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.outcome]

    @property
    def style_shift(self) -> float | None:
        """How far the style moved from the baseline, towards real or not."""
        return self.change.style_shift.value if self.change else None

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "outcome": self.outcome,
            "exit_code": self.exit_code,
            "improved": self.improved,
            "reason": self.reason,
            "sedd1": self.sedd1 and self.sedd1.value,
            "sedd1_interval": self.sedd1 and list(self.sedd1.interval),
            "baseline": self.baseline,
            "change": self.change and self.change.as_dict(),
            "style_shift": self.style_shift,
            "more_data": self.more_data,
            "health": self.health.as_dict(),
            "broken_frames": list(self.health.broken_frames[:NAMED]),
            "worst_drives": [asdict(drive) for drive in self.worst_drives],
            "worst_frames": [asdict(frame) for frame in self.worst_frames],
            "rule": self.rule.model_dump(mode="json"),
            "notes": list(self.notes),
        }


@dataclass(frozen=True)
class _Finding:
    outcome: Outcome
    clause: str
    more_data: float | None = None


def judge(
    candidate: EmbeddedSet,
    reference: Reference,
    rule: GateRule,
    baseline: EmbeddedSet | None = None,
) -> Verdict:
    """Pass only when the whole interval meets every limit and the frames themselves are sound."""
    if baseline is None and (rule.max is None or rule.against is not None):
        raise SeddError(
            f"{candidate.name}: the gate has no baseline to judge against; "
            "give one (against), or only a limit (max)."
        )
    if baseline is not None:
        baseline.require_enough()
    scorable = len(candidate) >= FEWEST_FRAMES
    change = measure_change(candidate, baseline, reference) if baseline and scorable else None
    paired = bool(change and change.pairs)
    health = check_health(candidate, reference, baseline)
    findings = [
        _Finding("fail", clause)
        for clause in health_failures(health, rule, baseline, paired=paired)
    ]
    sedd1 = None
    drives: tuple[Offender, ...] = ()
    frames: tuple[Offender, ...] = ()
    notes: tuple[str, ...] = ()
    # With too few frames and no failure to explain it, the estimate raises the usual error.
    if scorable or not findings:
        sedd1 = estimate_sedd1(candidate, reference)
        notes = candidate.units.notes
        if rule.max is not None:
            claim = f"its SEDD1 of {figure(sedd1.value)} (95% interval {span(sedd1.interval)})"
            limit = f"the limit of {figure(rule.max)}"
            findings.append(_weigh(sedd1, rule.max, candidate, claim=claim, limit_text=limit))
        if baseline and change:
            findings.append(_weigh_change(change, rule, candidate, baseline.name, reference))
            notes = (_shift_note(change, rule, baseline.name), *change.notes)
        partner = baseline if paired else None
        drives = find_worst(candidate, reference, by="drive", count=NAMED, partner=partner)
        frames = find_worst(candidate, reference, by="frame", count=NAMED, partner=partner)

    outcome = next(o for o in EXIT_CODES if any(found.outcome == o for found in findings))
    deciding = [found for found in findings if found.outcome == outcome]
    return Verdict(
        name=candidate.name,
        outcome=outcome,
        reason=f"{candidate.name} {_VERBS[outcome]}: {'; '.join(f.clause for f in deciding)}.",
        rule=AppliedRule(**rule.model_dump()),
        health=health,
        sedd1=sedd1,
        baseline=baseline.name if baseline else None,
        change=change,
        improved=outcome == "pass" and change is not None and change.difference.high < -ROUNDING,
        more_data=max((found.more_data for found in deciding if found.more_data), default=None),
        worst_drives=drives,
        worst_frames=frames,
        notes=notes,
    )


def _weigh_change(
    change: Change, rule: GateRule, candidate: EmbeddedSet, old: str, reference: Reference
) -> _Finding:
    difference = change.difference
    value, low, high = (
        percent(amount / change.before, signed=True)
        if change.before
        else figure(amount, signed=True)
        for amount in (difference.value, *difference.interval)
    )
    how = counted(change.pairs, "paired scene") if change.pairs else "scenes not paired"
    finding = _weigh(
        difference,
        rule.tolerance * change.before,
        candidate,
        claim=f"its change of {value} in SEDD1 from {old} (95% interval {low} to {high}; {how})",
        limit_text=f"the tolerance of {percent(rule.tolerance)}",
        hint="" if change.pairs else ", and rendering the same scenes in both helps most",
    )
    # A share of a gap near zero is finer than any data can decide, even for a re-encoded build.
    if finding.outcome == "inconclusive" and reference.floor:
        slight = min(reference.floor.sedd1, rule.tolerance * reference.bandwidth)
        if change.style_shift.high <= slight:
            moved = f"its style moved at most {figure(change.style_shift.high)} from {old}"
            return _Finding("pass", f"{moved}, less than real footage differs from itself")
    return finding


def _weigh(
    estimate: Estimate,
    limit: float,
    candidate: EmbeddedSet,
    *,
    claim: str,
    limit_text: str,
    hint: str = "",
) -> _Finding:
    if estimate.high <= limit + ROUNDING:
        return _Finding("pass", f"{claim} is within {limit_text}")
    if estimate.low > limit:
        return _Finding("fail", f"{claim} is over {limit_text}")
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
    return _Finding("inconclusive", clause, growth)


def _growth_to_decide(estimate: Estimate, limit: float) -> float | None:
    """By what factor the data must grow for the interval to clear the limit, if the value held."""
    arm = (estimate.high if estimate.value <= limit else estimate.low) - estimate.value
    for growth in _GROWTHS:
        shrink = student(estimate.freedom * growth) / student(estimate.freedom) / math.sqrt(growth)
        if abs(arm) * shrink < abs(limit - estimate.value):
            return growth
    return None


def _shift_note(change: Change, rule: GateRule, old: str) -> str:
    shift = change.style_shift
    share = (
        f", which is {percent(shift.value / change.before)} of that gap" if change.before else ""
    )
    note = f"The style moved {figure(shift.value)} from {old}{share}."
    if change.difference.value < 0 and shift.low > max(2 * rule.tolerance, 0.1) * change.before:
        note += " Look at the frames before trusting the gain: smearing can lower a gap too."
    return note
