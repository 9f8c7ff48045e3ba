"""The plain sentences of a report. None claims more than the intervals support."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from sedd_ops.gap.breakdown import LikeForLike
from sedd_ops.gap.gate import EXIT_CODES, Verdict
from sedd_ops.gap.score import Gap
from sedd_ops.gap.sets import FEWEST_DRIVES
from sedd_ops.gap.wording import counted, figure, span
from sedd_ops.scoring.results import Row, ranked

# The SEDD1 of most real cameras, and of most simulators, to another real camera under the starter
# model. `python -m benchmarks.pages landmarks` measures them on frames that it has not seen.
OTHER_CAMERAS = (0.2, 0.5)
SIMULATORS = (0.7, 1.0)
_ENOUGH_FRAMES = 30  # to say that there is no gap, and not just that none was found
_MOST_NAMED = 3
_PARTS = {
    "rendering": "signs of rendering, such as clean edges, flat shading and repeated textures",
    "camera": "the camera's look: tone, colour, sharpness and noise",
    "damage": "damage, such as blur, banding, ghosting or lost colour",
}


class Tally(NamedTuple):
    """One line in the account of a dataset's files."""

    frames: int
    words: str
    example: str | None = None


def benchmark_answer(rows: Sequence[Row], floor: Gap | None) -> list[str]:
    """The headline, then what supports it."""
    judged = [row for row in rows if row.role != "reference"]
    verdicts = [row.verdict for row in judged if row.verdict]
    scored = [row for row in ranked(judged) if row.gap]
    if verdicts:
        answer = _gate_answer(verdicts)
    elif len(scored) > 1:
        answer = _ranking_answer(scored, floor)
    elif scored:
        answer = _gap_answer(scored[0], floor)
    else:
        answer = ["No dataset has a score against the reference yet."]
    unexplained = [row.name for row in judged if not (row.gap or row.verdict)]
    if unexplained:
        answer.append(f"There is no score for {_some(unexplained)}: the table says why.")
    return answer


def dataset_answer(row: Row, floor: Gap | None) -> list[str]:
    if row.verdict:
        return _gate_answer([row.verdict]) + (_gap_answer(row, floor) if row.gap else [])
    return _gap_answer(row, floor)


def where_it_lies(gap: Gap | None, groups: pl.DataFrame, alike: LikeForLike | None) -> list[str]:
    """The part that dominates, the like-for-like gap, and two groups that clearly differ."""
    found = []
    if gap and gap.parts and gap.sedd1_interval[0] > 0:
        first, second, *_ = sorted(gap.parts, key=gap.parts.__getitem__, reverse=True)
        # Other real cameras have a small rendering part too.
        may_be_a_camera = first == "rendering" and gap.parts[first] <= OTHER_CAMERAS[1]
        if gap.parts[first] > 1.5 * gap.parts[second] and not may_be_a_camera:
            found.append(f"Most of the gap is {_PARTS[first]}.")
    if alike:
        found.append(
            f"The {alike.frames:,} frames whose conditions the reference shares lie "
            f"{figure(alike.sedd1.value)} from real frames of those conditions."
        )
    for part in groups.drop_nulls().partition_by("by"):
        worst, best = part.row(0, named=True), part.row(-1, named=True)
        if worst["sedd1_low"] > best["sedd1_high"]:
            found.append(
                f"By {worst['by'].removeprefix('attr.')}, the gap is larger for {worst['value']} "
                f"({figure(worst['sedd1'])}) than for {best['value']} ({figure(best['sedd1'])})."
            )
            break
    return found


def tally_frames(row: Row) -> list[Tally]:
    """Every file or frame that was found, by what became of it. The first line is the table's."""
    if row.account is None:
        return []
    kept = row.account.kept
    lines = [Tally(row.gap.frames, "scored") if row.gap else Tally(kept, "usable, but not scored")]
    if row.gap and row.gap.frames < kept:
        words = "also in the reference, or trained on"
        if row.role == "reference":
            words = "on the other side of this comparison, or trained on"
        lines.append(Tally(kept - row.gap.frames, words))
    return lines + [
        Tally(entry.count, entry.words.replace("`", ""), entry.example)
        for entry in row.account.left_out
    ]


def verdict_word(verdict: Verdict) -> str:
    return "improved" if verdict.improved else verdict.outcome


def _gate_answer(verdicts: Sequence[Verdict]) -> list[str]:
    """What the gravest verdict is, for whom, and the first one's reason."""
    outcome = next(one for one in EXIT_CODES if any(v.outcome == one for v in verdicts))
    gravest = [verdict for verdict in verdicts if verdict.outcome == outcome]
    names, is_one = _some([verdict.name for verdict in gravest]), len(gravest) == 1
    if outcome == "inconclusive":
        headline = f"The gate cannot decide on {names}."
    elif outcome == "fail":
        headline = f"{names} {'fails' if is_one else 'fail'} the gate."
    else:
        headline = f"{names} {'passes' if is_one else 'pass'} the gate."
        if all(verdict.improved for verdict in gravest):
            headline = f"{headline[:-1]}, and {'is' if is_one else 'are'} improved."
    reason = gravest[0].reason
    # The headline has just named a single build and its outcome.
    opening, _, cause = reason.removeprefix(gravest[0].name).partition(": ")
    if is_one and cause and opening.startswith((" passes", " fails", " is inconclusive")):
        reason = (
            cause[0].upper() + cause[1:] if cause.startswith(("it ", "its ", "the ")) else cause
        )
    answer = [headline, reason]
    passing = [verdict.name for verdict in verdicts if verdict.outcome == "pass"]
    if passing and outcome != "pass":
        answer.append(f"{_some(passing)} {'passes' if len(passing) == 1 else 'pass'}.")
    return answer


def _ranking_answer(scored: Sequence[Row], floor: Gap | None) -> list[str]:
    """`scored` is ranked, and each of its rows has a gap."""
    gaps = {row.name: row.gap for row in scored if row.gap}
    best, worst = scored[0].name, scored[-1].name
    near = [n for n, gap in gaps.items() if gap.sedd1_interval[0] <= gaps[best].sedd1_interval[1]]
    far = [n for n, gap in gaps.items() if gap.sedd1_interval[1] >= gaps[worst].sedd1_interval[0]]
    if len(near) == 1:
        last = f", and {worst} is furthest" if len(far) == 1 and len(gaps) > 2 else ""
        headline = f"{best} is {'closest' if len(gaps) > 2 else 'closer'} to your footage"
        headline += f"{last}." if len(gaps) > 2 else f" than {worst}."
    elif len(far) == 1:
        headline = f"{worst} is furthest from your footage; {_some(near)} cannot be ranked."
    else:
        headline = f"These frames do not rank {_some(near)}: their intervals overlap."
    return [headline, *_gap_answer(scored[0], floor)]


def _gap_answer(row: Row, floor: Gap | None) -> list[str]:
    gap = row.gap
    if gap is None:
        return [f"{row.name} has no score.", *row.notes[:1]]
    score = f"Its SEDD1 is {figure(gap.sedd1)} (95% interval {span(gap.sedd1_interval)})"
    if row.role == "reference":
        return [f"{row.name} is part of the real reference.", f"{score} against the rest of it."]
    if floor is None or floor.sedd1 < 1e-6:
        floor, beside = None, ". Your footage is too little or too uniform to compare with itself."
    else:
        beside = f", where two halves of your own footage give {figure(floor.sedd1)}."
    return [_place(row.name, gap, floor), score + beside]


def _place(name: str, gap: Gap, floor: Gap | None) -> str:
    """Where a gap lies, against the user's own footage and whatever else the model knows."""
    low, high = gap.sedd1_interval
    too_few = f"There are too few frames or drives to say how far {name} is from real."
    if floor and low <= floor.sedd1_interval[1]:
        is_plenty = min(gap.frames, floor.frames) >= _ENOUGH_FRAMES
        is_tight = high < OTHER_CAMERAS[0] if gap.parts else floor.drives >= FEWEST_DRIVES
        if high <= floor.sedd1_interval[1] and is_plenty and is_tight:
            return f"{name} is as close to your footage as that footage is to itself."
        if not gap.parts or high > SIMULATORS[0]:
            return too_few
    if gap.parts:
        may_be_either = low < sum(OTHER_CAMERAS) / 2 and high > SIMULATORS[0]
        return too_few if may_be_either else f"{name} {_among_landmarks(gap)}."
    if floor is None:
        return f"{name} lies {figure(gap.sedd1)} from your footage."
    times = gap.sedd1 / floor.sedd1
    multiple = f"{times:.1f}" if times < 10 else f"{times:,.0f}"
    return f"{name} is {multiple} times as far from your footage as that footage is from itself."


def _among_landmarks(gap: Gap) -> str:
    low, high = gap.sedd1_interval
    border = sorted((OTHER_CAMERAS[1], SIMULATORS[0]))
    if high < OTHER_CAMERAS[0]:
        return "is closer to your footage than most other real cameras"
    if gap.sedd1 < border[0] and high < border[1]:
        return "is no further from your footage than other real cameras"
    if gap.sedd1 <= border[1] or low <= border[0]:
        return "lies between other real cameras and known simulators"
    if low <= SIMULATORS[1]:
        return "is about as far from your footage as known simulators"
    return "is further from your footage than most known simulators"


def _some(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {counted(len(names) - 2, 'other')}"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
