"""The gate, applied to a workspace's datasets."""

from typing import Any

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.gap.gate import EXIT_CODES, Verdict, judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.workspace.ingest import require_usable, sift_frames
from sedd_ops.workspace.scoring import (
    SCORE_VERSION,
    current_reference,
    reference_version,
    scored_set,
)
from sedd_ops.workspace.session import Session
from sedd_ops.workspace.settings import GateSettings


def stored_verdict(session: Session, name: str) -> dict[str, Any] | None:
    """The verdict of the rule in the settings. What cannot be judged fails."""
    rule, folder = session.settings.gate, session.folder(name)
    if rule is None or session.datasets[name].role != "candidate":
        return None
    if rule.against == name:
        if rule.max is None:
            return None
        rule = rule.model_copy(update={"against": None})
    involved = [n for n in (name, rule.against) if n in session.datasets]
    records = [sift_frames(session, n) for n in involved if n]
    key = fingerprint(
        SCORE_VERSION,
        rule.model_dump(),
        session.current.version,
        reference_version(session),
        [(record.frames_key, record.problem) for record in records],
        folder.record.expired,
    )
    if key != folder.record.verdict_key:
        try:
            verdict = judge_dataset(session, name, rule).as_dict()
        except SeddError as error:
            verdict = {
                "name": name,
                "outcome": "fail",
                "exit_code": EXIT_CODES["fail"],
                "reason": str(error),
                "notes": [],
            }
        folder.update(verdict_key=key, verdict=verdict)
    return folder.record.verdict


def judge_dataset(session: Session, name: str, rule: GateRule) -> Verdict:
    if isinstance(rule, GateSettings) and rule.max is not None:
        _require_same_yardstick(session, rule)
    if session.datasets[name].role == "reference" and not session.frozen:
        raise SeddError(f"{name} is part of the reference, so it cannot be judged against it.")
    if sift_frames(session, name).expired:
        raise SeddError(f"{name}: its files are gone, so its score is stale: restore them first.")
    baseline = None
    if rule.against:
        session.require_known(rule.against)
        require_usable(session, rule.against)
        baseline = scored_set(session, rule.against)
    return judge(scored_set(session, name), current_reference(session), rule, baseline)


def _require_same_yardstick(session: Session, rule: GateSettings) -> None:
    model, reference = session.current.version, reference_version(session)
    if (rule.model, rule.reference) != (model, reference):
        raise SeddError(
            f"gate.max was set under model {rule.model or '(not named)'} and reference "
            f"{rule.reference or '(not named)'}, and these are now {model} and {reference}: "
            "choose the limit again and store it with `sedd gate NAME --max X --save`."
        )
