"""The ranking's scale, and the ranking as a picture of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sedd_ops.gap.score import Gap
from sedd_ops.reports.answers import SIMULATORS
from sedd_ops.reports.files import render
from sedd_ops.scoring.results import Row, ranked

MOST_PICTURED = 20


@dataclass(frozen=True)
class Scale:
    """An axis from zero to a round number, with the real floor on it."""

    end: float
    floor: Gap | None
    has_landmarks: bool = False  # whether the model is one whose scores they describe

    @classmethod
    def holding(cls, scores: Iterable[tuple[float, float | None]], floor: Gap | None) -> "Scale":
        """From (value, top of its interval). A very wide interval runs off the end."""
        scores = [*scores, (floor.sedd1, floor.sedd1_interval[1]) if floor else (0, 0)]
        largest = max(value for value, _ in scores)
        end = max(min(max(high or value for value, high in scores), 2 * largest), 1e-4)
        step = 10 ** math.floor(math.log10(end)) / 5
        return cls(math.ceil(end / step) * step, floor)

    @classmethod
    def for_rows(cls, rows: Sequence[Row], floor: Gap | None) -> "Scale":
        gaps = [row.gap for row in rows if row.gap]
        has_landmarks = any(gap.parts for gap in gaps)
        scores = [(gap.sedd1, gap.sedd1_interval[1]) for gap in gaps]
        if has_landmarks:
            scores.append((SIMULATORS[0], 1.1 * SIMULATORS[1]))  # with room for the band's label
        end = cls.holding(scores, floor).end
        return cls(end, floor, has_landmarks)

    def at(self, value: float) -> str:
        return f"{100 * min(value / self.end, 1):.1f}%"


def ranking_svg(rows: Sequence[Row], floor: Gap | None) -> str:
    scored = [row for row in ranked(rows) if row.gap]
    shown = scored[:MOST_PICTURED]
    scale = Scale.for_rows(shown, floor)
    return render("ranking.svg", rows=shown, more=len(scored) - len(shown), scale=scale)
