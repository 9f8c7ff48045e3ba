"""Each series' latest build, and the course of its SEDD1 from build to build."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import polars as pl

from sedd_ops.gap.score import Gap
from sedd_ops.gap.wording import figure, percent
from sedd_ops.reports.plots import Scale
from sedd_ops.scoring.results import Provenance, Row

MOST_BUILDS = 1000  # on one line
MOST_DOTS = 60
MOST_STEPS = 5
# Builds of the same scenes vary far less than their intervals allow for. So in a long enough
# series, a jump is also a step if it is this many times the usual one, and this share of the gap.
_STEADY_BUILDS, _USUAL_JUMPS, _SMALLEST_STEP = 8, 8, 0.05


@dataclass(frozen=True)
class Point:
    name: str
    date: str
    value: float
    low: float
    high: float
    verdict: str | None
    yardstick: str
    is_current: bool


@dataclass(frozen=True)
class Step:
    position: int  # of the build after the step
    before: Point
    after: Point

    @property
    def is_rise(self) -> bool:
        return self.after.value > self.before.value

    @property
    def sentence(self) -> str:
        before, after = self.before.value, self.after.value
        share = f" ({percent(after / before - 1, signed=True)})" if before else ""
        return (
            f"SEDD1 stepped {'up' if self.is_rise else 'down'} at {self.after.name} on "
            f"{self.after.date}, from {figure(before)} to {figure(after)}{share}."
        )


@dataclass(frozen=True)
class Trend:
    series: str
    latest: Row
    points: list[Point]  # oldest first
    steps: list[Step]  # the largest few, oldest first
    scale: Scale

    def x(self, position: int) -> float:
        """Across the chart, from 0 to 100. Builds lie evenly, however many came at once."""
        return round(100 * (position + 0.5) / len(self.points), 2)

    def y(self, value: float) -> float:
        return round(100 - 100 * min(value / self.scale.end, 1), 1)

    @property
    def stretches(self) -> list[tuple[bool, str, str]]:
        """Each run of comparable scores: whether it is current, its line and its band."""
        found = []
        for _, run in groupby(enumerate(self.points), lambda pair: pair[1].yardstick):
            placed = [(self.x(i), point) for i, point in run]
            line = [f"{x},{self.y(point.value)}" for x, point in placed]
            band = [f"{x},{self.y(point.high)}" for x, point in placed]
            band += [f"{x},{self.y(point.low)}" for x, point in reversed(placed)]
            found.append((placed[0][1].is_current, " ".join(line), " ".join(band)))
        return found

    @property
    def dots(self) -> list[tuple[int, Point]]:
        """Every build of a short series. Of a long one, the last and the recent failures."""
        placed = list(enumerate(self.points))
        if len(placed) <= MOST_DOTS:
            return placed
        failed = [(i, point) for i, point in placed[:-1] if point.verdict == "fail"]
        return [*failed[-MOST_DOTS:], placed[-1]]


def scores_in_time(history: pl.DataFrame, provenance: Provenance) -> pl.DataFrame:
    """The scores of all but the reference, with whether each is under the `current` yardstick."""
    return history.filter(
        pl.col("sedd1").is_not_null(), pl.col("role") != "reference"
    ).with_columns(
        current=(pl.col("model_version") == provenance.model_version)
        & (pl.col("reference_version") == provenance.reference_version)
    )


def latest_builds(rows: Sequence[Row]) -> list[Row]:
    """The newest row of each series, newest first. `rows` are in the order of their landing."""
    latest: dict[str, Row] = {}
    for row in reversed(rows):
        if row.role != "reference":
            latest.setdefault(row.series or row.name, row)
    return list(latest.values())


def find_trends(latest: Sequence[Row], scores: pl.DataFrame, floor: Gap | None) -> list[Trend]:
    """A new yardstick scores every build again, so of each build only the last score is drawn."""
    last_scores = (
        scores.with_row_index()
        .filter(pl.col("series").is_in([row.series for row in latest]))
        .with_columns(first=pl.col("index").min().over("dataset", "frames_at"))
        .unique(["dataset", "frames_at"], keep="last")
        .sort("frames_at", "first")
        .select(
            "series",
            "dataset",
            pl.col("frames_at").dt.to_string("%Y-%m-%d"),
            *("sedd1", "sedd1_low", "sedd1_high", "verdict"),
            pl.concat_str("model_version", "reference_version", separator=" "),
            "current",
        )
    )
    by_series = defaultdict(list)
    for series, *values in last_scores.iter_rows():
        by_series[series].append(Point(*values))
    trends = []
    for row in latest:
        points = by_series[row.series][-MOST_BUILDS:]
        scale = Scale.holding([(point.value, point.high) for point in points], floor)
        trends.append(Trend(row.series or row.name, row, points, find_steps(points), scale))
    return trends


def find_steps(points: Sequence[Point]) -> list[Step]:
    pairs = [
        Step(i, points[i - 1], points[i])
        for i in range(1, len(points))
        if points[i - 1].yardstick == points[i].yardstick
    ]
    jumps = [abs(pair.after.value - pair.before.value) for pair in pairs]
    unusual = _USUAL_JUMPS * np.median(jumps) if len(points) >= _STEADY_BUILDS and jumps else np.inf
    sized = []
    for jump, step in zip(jumps, pairs, strict=True):
        is_apart = step.after.low > step.before.high or step.after.high < step.before.low
        if (is_apart or jump > unusual) and jump > _SMALLEST_STEP * step.before.value:
            sized.append((jump, step))
    # The newest step is the news, whatever its size.
    largest = sorted(sized[:-1], key=lambda pair: -pair[0])[: MOST_STEPS - 1] + sized[-1:]
    return sorted((step for _, step in largest), key=lambda step: step.position)
