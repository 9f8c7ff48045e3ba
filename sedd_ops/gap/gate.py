"""The verdict that a renderer's CI can block a merge on."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.change import Change, measure_change
from sedd_ops.gap.faults import Difference, find_faults
from sedd_ops.gap.formats import like_with_like
from sedd_ops.gap.health import (
    Health,
    check_health,
    describe_missing,
    health_failures,
    require_sound_baseline,
)
from sedd_ops.gap.intervals import Estimate, student
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import AppliedRule, GateRule
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import NAMED, counted, figure, percent, span
from sedd_ops.gap.worst import Offender, find_setbacks, find_worst

Outcome = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Outcome, int] = {"fail": 1, "inconclusive": 3, "pass": 0}  # the gravest first
_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
_NEW_LOOK = "set new_look (--new-look) if that change is intended"
_GROWTHS = (1.5, 2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100)
# Identical builds must pass a tolerance of zero, whatever order their frames were summed in.
ROUNDING = 1e-9
# One drive fails a build when its own gap certainly grew by this many tolerances, or by this share.
DRIVE_TOLERANCES, DRIVE_GROWTH = 3, 0.15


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
    differences: tuple[Difference, ...] = ()  # the frames to look at, and where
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
            "differences": [asdict(one) | {"box": list(one.box)} for one in self.differences],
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
    anchors: Sequence[EmbeddedSet] = (),
) -> Verdict:
    """Pass only when the whole interval meets every limit and the frames themselves are sound.

    With no limit and no baseline, only the frames' soundness is judged. `anchors` are builds from
    before the baseline: small steps that each pass must not add up to a failure against them.
    """
    if baseline is None and rule.against is not None:
        raise SeddError(
            f"{candidate.name}: the gate has no baseline to judge against; "
            "give one (against), or only a limit (max)."
        )
    verdict = _judge(candidate, reference, rule, baseline)
    for anchor in anchors:
        if verdict.outcome == "fail":
            break
        total = _judge(candidate, reference, rule, anchor)
        is_over = total.change is not None and (total.change.share or 0) > rule.tolerance
        if total.outcome == "fail" or (total.outcome == "inconclusive" and is_over):
            note = f"Small steps add up, so it is also judged against the earlier {anchor.name}."
            verdict = replace(total, notes=(note, *total.notes))
    return verdict


def _judge(
    candidate: EmbeddedSet, reference: Reference, rule: GateRule, baseline: EmbeddedSet | None
) -> Verdict:
    scorable = len(candidate) >= FEWEST_FRAMES
    new, old, change = candidate, baseline, None
    findings: list[_Finding] = []
    notes: list[str] = []
    if baseline is not None:
        require_sound_baseline(baseline, candidate)
    if baseline is not None and scorable:
        alike = like_with_like(candidate, baseline)
        new, old = alike.new, alike.old
        change = measure_change(new, old, reference)
        findings.append(_weigh_change(change, rule, candidate, baseline.name, reference))
        findings += _weigh_parts(new, old, reference, rule)
        if alike.smaller and not rule.new_look:
            findings.insert(0, _Finding("inconclusive", f"{alike.smaller}; {_NEW_LOOK}"))
        notes += [_shift_note(change, baseline.name), *change.notes, *alike.notes]

    paired = bool(change and change.pairs)
    faults = find_faults(candidate, reference, rule, baseline)
    health = check_health(new, reference, old, faults)
    failures = health_failures(health, rule, baseline, paired=paired)
    if not scorable and not failures:
        candidate.require_enough()
    sedd1 = estimate_sedd1(candidate, reference) if scorable else None
    if sedd1 and rule.max is not None:
        claim = f"its SEDD1 of {figure(sedd1.value)} (95% interval {span(sedd1.interval)})"
        limit = f"the limit of {figure(rule.max)}"
        findings.insert(0, _weigh(sedd1, rule.max, candidate, claim=claim, limit_text=limit))
    findings = [_Finding("fail", clause) for clause in failures] + findings
    findings = findings or [_Finding("pass", "its frames are sound, and no limit applies to it")]

    outcome = next(o for o in EXIT_CODES if any(found.outcome == o for found in findings))
    deciding = [found for found in findings if found.outcome == outcome]
    is_smaller = change is not None and change.difference.high < -ROUNDING
    improved = outcome == "pass" and is_smaller and not health.broken_frames
    verb = "passes, and is improved" if improved else _VERBS[outcome]
    notes = [f"Also, {found.clause}." for found in deciding[1:]] + notes
    if baseline and health.missing and 0 < health.missing.share <= rule.max_missing:
        notes.append(f"{describe_missing(health.missing, baseline.name)}.")
    if outcome == "fail" and baseline and faults.kinds and not rule.new_look:
        notes.append(f"To judge it by its score alone, {_NEW_LOOK}.")
    worst = {
        by: find_worst(new, reference, by=by, count=NAMED, partner=old if paired else None)
        for by in (("drive", "frame") if scorable else ())
    }
    return Verdict(
        name=candidate.name,
        outcome=outcome,
        reason=f"{candidate.name} {verb}: {deciding[0].clause}.",
        rule=AppliedRule(**rule.model_dump()),
        health=health,
        sedd1=sedd1,
        baseline=baseline.name if baseline else None,
        change=change,
        improved=improved,
        more_data=max((found.more_data for found in deciding if found.more_data), default=None),
        worst_drives=worst.get("drive", ()),
        worst_frames=worst.get("frame", ()),
        differences=faults.differences,
        notes=tuple(dict.fromkeys([*notes, *faults.notes, *(new.units.notes if scorable else ())])),
    )


def _weigh_parts(
    new: EmbeddedSet, old: EmbeddedSet, reference: Reference, rule: GateRule
) -> list[_Finding]:
    allowed = max(DRIVE_TOLERANCES * rule.tolerance, DRIVE_GROWTH)
    findings = []
    for setback in find_setbacks(new, old, reference, smallest=rule.max_broken):
        # A share of a gap near zero would be finer than any codec leaves a picture.
        if setback.least > allowed * max(setback.before, reference.bandwidth / 3):
            growth = percent(setback.growth / max(setback.before, ROUNDING))
            clause = f"{setback.part} lies {growth} further from real than {old.name} did"
            findings.append(_Finding("fail", clause))
    return findings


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
    if difference.high < -ROUNDING:
        fall = value.removeprefix("-")
        clause = f"its SEDD1 is {fall} smaller than that of {old}"
        return _Finding("pass", f"{clause} (95% interval {low} to {high}; {how})")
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


def _shift_note(change: Change, old: str) -> str:
    shift = change.style_shift.value
    share = f", which is {percent(shift / change.before)} of that gap" if change.before else ""
    return f"The style moved {figure(shift)} from {old}{share}."
