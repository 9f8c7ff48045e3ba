"""The plain sentences that a report opens with."""

from collections.abc import Sequence

import polars as pl

from sedd_ops.gap.breakdown import LikeForLike
from sedd_ops.gap.score import Gap
from sedd_ops.gap.wording import counted, figure, span
from sedd_ops.scoring.results import Row


def benchmark_answer(rows: Sequence[Row], floor: Gap | None) -> list[str]:
    """The headline, then what supports it. `rows` are ranked."""
    judged = [row for row in rows if row.role != "reference"]
    scored = [(row, row.gap) for row in judged if row.gap]
    if not scored:
        answer = ["No dataset has a score against the reference yet."]
    elif len(scored) == 1:
        answer = dataset_answer(scored[0][0], floor)
    else:
        (best, near), (second, next_gap), (worst, far) = scored[0], scored[1], scored[-1]
        answer = [
            f"{best.name} is closest to real footage, and {worst.name} is furthest.",
            f"Their SEDD1 is {figure(near.sedd1)} and {figure(far.sedd1)}"
            + (f", where real against real gives {figure(floor.sedd1)}." if floor else "."),
        ]
        if next_gap.sedd1_interval[0] <= near.sedd1_interval[1]:
            answer.append(f"The intervals of {best.name} and {second.name} overlap.")
    if failing := sum(bool(row.verdict and row.verdict.outcome == "fail") for row in rows):
        answer.append(f"The gate fails {counted(failing, 'dataset')}.")
    if missing := len(judged) - len(scored):
        answer.append(f"No score for {counted(missing, 'dataset')}: the table says why.")
    return answer


def dataset_answer(row: Row, floor: Gap | None) -> list[str]:
    if row.gap is None:
        return [f"{row.name} has no score."]
    gap, (low, high) = row.gap, row.gap.sedd1_interval
    score = f"Its SEDD1 is {figure(gap.sedd1)} (95% interval {span(gap.sedd1_interval)})"
    if row.role == "reference":
        return [f"{row.name} is part of the real reference.", f"{score} against the rest of it."]
    if floor is None or floor.sedd1 < 1e-6:
        return [
            f"{row.name} lies {figure(gap.sedd1)} from the real footage.",
            f"{score}. The reference is too small or too uniform to give a real floor.",
        ]
    if low > floor.sedd1_interval[1]:
        times = gap.sedd1 / floor.sedd1
        headline = (
            f"{row.name} is {times:,.{int(times < 10)}f} times as far from the real footage "
            "as that footage is from itself."
        )
    elif high <= floor.sedd1_interval[1]:
        headline = f"{row.name} is as close to the real footage as that footage is to itself."
    else:
        headline = f"With these frames, {row.name} cannot be told from the real footage."
    return [headline, f"{score}, where real against real gives {figure(floor.sedd1)}."]


def where_it_lies(groups: pl.DataFrame, alike: LikeForLike | None) -> list[str]:
    """The like-for-like gap, and the first column whose best and worst groups clearly differ."""
    found = []
    if alike:
        found.append(
            f"The {alike.frames:,} frames whose conditions the reference shares lie "
            f"{figure(alike.sedd1.value)} from real frames of those conditions."
        )
    for part in groups.drop_nulls().partition_by("by"):
        worst, best = part.row(0, named=True), part.row(-1, named=True)
        if worst["sedd1_low"] > best["sedd1_high"]:
            found.append(
                f"By {worst['by'].removeprefix('attr.')}, the gap is largest for {worst['value']}: "
                f"{figure(worst['sedd1'])}, against {figure(best['sedd1'])} for {best['value']}."
            )
            break
    return found
