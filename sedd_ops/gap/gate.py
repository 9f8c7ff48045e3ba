"""The verdict that a renderer's CI can block a merge on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sedd_ops.base.errors import SeddError
from sedd_ops.gap.change import Change, measure_change
from sedd_ops.gap.faults import Difference, find_faults
from sedd_ops.gap.findings import (
    MUCH_DAMAGE,
    SOME_DAMAGE,
    Finding,
    Outcome,
    Split,
    added_damage,
    is_smaller,
    weigh_change,
    weigh_levels,
    weigh_parts,
    weigh_score,
)
from sedd_ops.gap.formats import like_with_like
from sedd_ops.gap.health import (
    Health,
    check_health,
    describe_missing,
    health_failures,
    require_sound_baseline,
)
from sedd_ops.gap.intervals import Estimate
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import AppliedRule, GateRule
from sedd_ops.gap.score import estimate_sedd1
from sedd_ops.gap.sets import FEWEST_FRAMES, EmbeddedSet
from sedd_ops.gap.wording import NAMED, figure, percent
from sedd_ops.gap.worst import Offender, find_worst

EXIT_CODES: dict[Outcome, int] = {"fail": 1, "inconclusive": 3, "pass": 0}  # the gravest first
UNSEEN_GAIN = 0.1  # the least gain that counts when the thumbnails show no change
_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}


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


def judge(
    candidate: EmbeddedSet,
    reference: Reference,
    rule: GateRule,
    baseline: EmbeddedSet | None = None,
    anchors: Sequence[EmbeddedSet] = (),
    *,
    split: Split | None = None,
) -> Verdict:
    """Pass only when the whole interval meets every limit and the frames themselves are sound.

    With no limit and no baseline, only the frames' soundness is judged. `anchors` are builds from
    before the baseline: small steps that each pass must not add up to a failure against them.
    `split` is the model's way to divide a gap into its parts.
    """
    if baseline is None and rule.against is not None:
        raise SeddError(
            f"{candidate.name}: the gate has no baseline to judge against; "
            "give one (against), or only a limit (max)."
        )
    verdict = _judge(candidate, reference, rule, baseline, split)
    for anchor in anchors:
        if verdict.outcome == "fail":
            break
        total = _judge(candidate, reference, rule, anchor, split)
        is_over = total.change is not None and (total.change.share or 0) > rule.tolerance
        if total.outcome == "fail" or (total.outcome == "inconclusive" and is_over):
            note = f"Small steps add up, so it is also judged against the earlier {anchor.name}."
            verdict = replace(total, notes=(note, *total.notes))
    return verdict


def _judge(
    candidate: EmbeddedSet,
    reference: Reference,
    rule: GateRule,
    baseline: EmbeddedSet | None,
    split: Split | None,
) -> Verdict:
    if baseline is not None:
        require_sound_baseline(baseline, candidate)
    faults = find_faults(candidate, reference, rule, baseline)
    sedd1 = estimate_sedd1(candidate, reference) if len(candidate) >= FEWEST_FRAMES else None
    findings, notes = [], []
    if sedd1 and rule.max is not None:
        findings.append(weigh_score(sedd1, rule.max, candidate))

    new, old, change = candidate, baseline, None
    costs = [f"lost {trait}" for trait in faults.losses]
    if sedd1 and baseline:
        alike = like_with_like(candidate, baseline)
        new, old = alike.new, alike.old
        if alike.smaller and not rule.new_look:
            way_out = "set new_look (--new-look) if that is intended"
            findings.insert(0, Finding("inconclusive", f"{alike.smaller}; {way_out}"))
        change = measure_change(new, old, reference)
        as_before = faults.as_before
        by_score = [
            weigh_change(change, new, old.name, reference, rule, looks_as_before=as_before),
            *weigh_parts(new, old, reference, rule),
        ]
        findings += weigh_levels(by_score, new, old, rule)
        damage = added_damage(new, old, reference, split) if split else 0.0
        if damage > MUCH_DAMAGE * reference.bandwidth and not rule.new_look:
            clause = f"the damage part of its gap rose by {figure(damage)} from {old.name}"
            findings.append(Finding("fail", clause))
        elif damage > SOME_DAMAGE * reference.bandwidth:
            costs.append("more damage")
        notes += [_shift_note(change, old.name), *change.notes, *alike.notes]

    paired = bool(change and change.pairs)
    health = check_health(new, reference, old, faults)
    failures = health_failures(health, rule, baseline, paired=paired)
    if not failures:
        candidate.require_enough()
    if baseline and health.missing and 0 < health.missing.share <= rule.max_missing:
        notes.append(f"{describe_missing(health.missing, baseline.name)}.")
    first, *others = _deciding([Finding("fail", clause) for clause in failures] + findings)
    improved = bool(first.outcome == "pass" and change and is_smaller(change))
    costs += ["broken frames"] if health.broken_frames else []
    # Dithering alone moves a gap by a few percent, and leaves the pictures as they were.
    if change and faults.as_before and -change.difference.value < UNSEEN_GAIN * change.before:
        improved = False
    if improved and costs:
        improved = False
        notes.insert(0, f"Its gap is smaller, but with {' and '.join(costs)}: that is no gain.")
    verb = "passes, and is improved" if improved else _VERBS[first.outcome]
    notes = [*(f"Also, {found.clause}." for found in others), *notes, *faults.notes]
    verdict = Verdict(
        name=candidate.name,
        outcome=first.outcome,
        reason=f"{candidate.name} {verb}: {first.clause}.",
        rule=AppliedRule(**rule.model_dump()),
        health=health,
        sedd1=sedd1,
        baseline=baseline.name if baseline else None,
        change=change,
        improved=improved,
        more_data=max((one.more_data for one in (first, *others) if one.more_data), default=None),
        differences=faults.differences,
        notes=tuple(notes),
    )
    if sedd1 is None:
        return verdict
    partner = old if paired else None
    return replace(
        verdict,
        worst_drives=find_worst(new, reference, by="drive", count=NAMED, partner=partner),
        worst_frames=find_worst(new, reference, by="frame", count=NAMED, partner=partner),
        notes=tuple(dict.fromkeys([*notes, *new.units.notes])),
    )


def _deciding(findings: list[Finding]) -> list[Finding]:
    """The findings with the gravest outcome."""
    for outcome in EXIT_CODES:
        if deciding := [found for found in findings if found.outcome == outcome]:
            return deciding
    return [Finding("pass", "its frames are sound, and no limit applies to it")]


def _shift_note(change: Change, old: str) -> str:
    shift = change.style_shift.value
    share = f", which is {percent(shift / change.before)} of that gap" if change.before else ""
    return f"The style moved {figure(shift)} from {old}{share}."
