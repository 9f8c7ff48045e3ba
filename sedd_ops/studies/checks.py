"""Validation's targets, and the figures that are held against them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

import numpy as np

from sedd_ops.studies.changes import CODECS, DAMAGE, LADDERS, SIZES, SOFTENING
from sedd_ops.studies.order import Order, order_accuracy
from sedd_ops.studies.trials import Response, Scores

Figure = tuple[float, str] | None  # a value and its detail, or None when there is nothing to count


@dataclass(frozen=True)
class Check:
    recipe: str
    name: str
    value: float | None  # None: this workspace cannot check it, and `detail` says what it lacks
    target: str
    met: bool | None
    detail: str


@dataclass(frozen=True)
class Evidence:
    scores: list[Scores]
    responses: list[Response]

    @property
    def typical_gap(self) -> float | None:
        gaps = [gap.sedd1 for fold in self.scores for gap in fold.synthetic.values()]
        return median(gaps) if gaps else None

    def order(self, measure: str) -> Order:
        def gaps(side: Mapping[str, object]) -> dict[str, float]:
            return {name: getattr(gap, measure) for name, gap in side.items()}

        return order_accuracy((gaps(fold.real), gaps(fold.synthetic)) for fold in self.scores)


_NEEDS_PAIRS = "two synthetic families, and a real family besides one of the reference's"
_NEEDS_RENDERS = "a synthetic dataset that the model did not train against"
_NEEDS_HELD_OUT = "held-out frames of a dataset that the model trained against"


def run_checks(recipe: str, evidence: Evidence) -> list[Check]:
    renders = [response for response in evidence.responses if response.is_synthetic]
    known = [response for response in renders if response.trained_against]
    unknown = [response for response in renders if not response.trained_against]
    mixtures = {name: gaps for fold in evidence.scores for name, gaps in fold.mixtures.items()}
    rows = [
        ("order_accuracy", "at least", 0.97, _order(evidence), _NEEDS_PAIRS),
        ("codec_shift", "at most", 0.05, _shift(evidence, CODECS), _NEEDS_RENDERS),
        ("size_shift", "at most", 0.10, _shift(evidence, SIZES), _NEEDS_RENDERS),
        ("gap_left_by_damage", "at least", 0.95, _least_left(renders, DAMAGE), _NEEDS_RENDERS),
        ("gap_left_by_blur", "at least", 0.80, _least_left(renders, SOFTENING), _NEEDS_RENDERS),
        ("rising_builds_unseen", "at least", 1.0, _rising(_ladders(unknown)), _NEEDS_RENDERS),
        ("rising_builds_trained", "at least", 1.0, _rising(_ladders(known)), _NEEDS_HELD_OUT),
        ("rising_mixtures", "at least", 1.0, _rising(mixtures), _NEEDS_PAIRS),
    ]
    checks = []
    for name, bound, limit, figure, needs in rows:
        value, detail = figure or (None, f"Not checked: it needs {needs}.")
        met = None if value is None else (value >= limit if bound == "at least" else value <= limit)
        checks.append(Check(recipe, name, value, f"{bound} {limit:.2f}", met, detail))
    return checks


def _order(evidence: Evidence) -> Figure:
    order, second = evidence.order("sedd1"), evidence.order("sedd2")
    if order.accuracy is None:
        return None
    wrong = _some([f"{real} behind {synthetic}" for real, synthetic in order.wrong])
    right = f"{order.pairs - len(order.wrong)} of {order.pairs} pairs"
    return order.accuracy, f"{right} ({order.pairs - len(second.wrong)} by SEDD2){wrong}"


def _shift(evidence: Evidence, changes: Iterable[str]) -> Figure:
    """The mean move of a gap, as a share of the median synthetic gap, under the worst change."""
    if not (typical := evidence.typical_gap) or not evidence.responses:
        return None
    # A dataset counts once: as unseen if it was ever that, which is the harder case.
    ranked = sorted(evidence.responses, key=lambda response: not response.trained_against)
    responses = {response.dataset: response for response in ranked}
    moves = {
        change: {name: abs(r.after[change] - r.before) / typical for name, r in responses.items()}
        for change in changes
    }
    means = {change: mean(by_dataset.values()) for change, by_dataset in moves.items()}
    worst, name, change = max((move, n, c) for c in moves for n, move in moves[c].items())
    each = ", ".join(f"{change} {value:.3f}" for change, value in means.items())
    detail = f"{each} over {len(responses)} datasets; worst {worst:.3f} ({name}, {change})"
    return max(means.values()), detail


def _least_left(responses: Sequence[Response], changes: Iterable[str]) -> Figure:
    left = [(r.after[c] / r.before, r.dataset, c) for c in changes for r in responses if r.before]
    if not left:
        return None
    share, name, change = min(left)
    return share, f"the least of {len(left)} cases: {name}, {change}"


def _ladders(responses: Sequence[Response]) -> dict[str, list[float]]:
    return {
        f"{response.dataset}, {kind}": [response.before, *(response.after[step] for step in steps)]
        for response in responses
        for kind, steps in LADDERS.items()
    }


def _rising(series: Mapping[str, list[float]]) -> Figure:
    if not series:
        return None
    failed = [name for name, gaps in series.items() if not (np.diff(gaps) > 0).all()]
    rising = len(series) - len(failed)
    return rising / len(series), f"{rising} of {len(series)} rise at every step{_some(failed)}"


def _some(failures: Sequence[str]) -> str:
    more = f" and {len(failures) - 3} more" if len(failures) > 3 else ""
    return f"; failed: {'; '.join(failures[:3])}{more}" if failures else ""
