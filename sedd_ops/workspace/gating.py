"""The rule in the settings, applied to a workspace's candidates: against what each is judged."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import fingerprint
from sedd_ops.gap.rule import GATE_VERSION
from sedd_ops.scoring.results import Provenance
from sedd_ops.workspace.records import DatasetFolder
from sedd_ops.workspace.settings import GateSettings
from sedd_ops.workspace.state import WorkspaceState


@dataclass(frozen=True)
class Trial:
    """A rule, and the builds that it measures one candidate against."""

    rule: GateSettings
    baseline: DatasetFolder | None = None
    # The series' first and best builds that passed. Against them, small steps are seen to add up.
    anchors: tuple[DatasetFolder, ...] = ()

    @property
    def others(self) -> list[DatasetFolder]:
        return [self.baseline, *self.anchors] if self.baseline else []

    @property
    def key(self) -> str:
        others = [(one.name, one.record.frames_key, one.record.problem) for one in self.others]
        return fingerprint(GATE_VERSION, self.rule.key, others)


class Milestones(NamedTuple):
    """Among a series' builds that passed."""

    first: DatasetFolder
    best: DatasetFolder
    last: DatasetFolder

    def after(self, build: DatasetFolder) -> "Milestones":
        return Milestones(self.first, min(self.best, build, key=_upper_end), build)

    def trial(self, rule: GateSettings) -> Trial:
        anchors = dict.fromkeys(one for one in (self.first, self.best) if one is not self.last)
        return Trial(rule, self.last, tuple(anchors))


def trials(
    state: WorkspaceState, rule: GateSettings | None
) -> Iterator[tuple[DatasetFolder, Trial | None]]:
    """Each dataset on the benchmark, oldest first, with how the rule judges it.

    It reads a build's verdict only when asked for the next, so the caller may judge as it goes.
    """
    fixed = state.datasets.get(rule.against or "") if rule else None
    passed: dict[str, Milestones] = {}
    for folder in state.listed:
        if rule is None or folder.role != "candidate":
            yield folder, None
        elif folder is fixed:
            limits = rule.model_dump() | {"against": None}
            yield folder, None if rule.max is None else Trial(GateSettings.model_validate(limits))
            # Naming a build as the baseline accepts it, so its series starts afresh from it.
            passed[folder.series] = Milestones(folder, folder, folder)
        else:
            earlier = passed.get(folder.series) if rule.rolling else None
            yield folder, earlier.trial(rule) if earlier else Trial(rule, fixed)
            if _has_passed(folder):
                first = Milestones(folder, folder, folder)
                passed[folder.series] = earlier.after(folder) if earlier else first


def needed_by_gate(state: WorkspaceState) -> set[str]:
    """The builds that the next one of any series will be judged against."""
    rule = state.settings.gate
    if rule is None:
        return set()
    needed = {rule.against} if rule.against else set()
    if rule.rolling:
        for folder, trial in {f.series: (f, t) for f, t in trials(state, rule) if t}.values():
            needed |= {one.name for one in (folder, *trial.others)}
    return needed


def require_same_yardstick(rule: GateSettings, now: Provenance) -> None:
    is_same = (rule.model, rule.reference) == (now.model_version, now.reference_version)
    if rule.max is not None and not is_same:
        raise SeddError(
            f"gate.max was set under model {rule.model or '(not named)'} and reference "
            f"{rule.reference or '(not named)'}, and these are now {now.model_version} and "
            f"{now.reference_version}: choose the limit again and store it with "
            "`sedd gate NAME --max X --save`."
        )


def _has_passed(folder: DatasetFolder) -> bool:
    row = folder.record.row
    return bool(row and row.gap and row.verdict and row.verdict.outcome == "pass")


def _upper_end(folder: DatasetFolder) -> float:
    """Builds are ranked by their interval, so that no lucky sample becomes the one to match."""
    row = folder.record.row
    return row.gap.sedd1_interval[1] if row and row.gap else float("inf")
