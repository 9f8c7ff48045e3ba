"""A page's sentences claim only what the intervals support."""

from dataclasses import replace

import pytest

from sedd_ops.gap.breakdown import SCHEMA
from sedd_ops.gap.gate import judge
from sedd_ops.gap.rule import GateRule
from sedd_ops.reports.answers import (
    OTHER_CAMERAS,
    SIMULATORS,
    benchmark_answer,
    dataset_answer,
    where_it_lies,
)
from sedd_ops.scoring.results import Row
from tests.gap.simulation import offset, rebuilt
from tests.reports.samples import foggy_batch, gap_of, row_for, small_reference

FLOOR = gap_of(0.01, 0.03, 0.06)
PARTS = {"rendering": 1.0, "camera": 0.0, "damage": 0.0}


def headline(gap, floor=FLOOR):
    return dataset_answer(Row("batch", "candidate", gap), floor)[0]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (0.03, "as close to your footage as that footage is to itself"),
        (sum(OTHER_CAMERAS) / 2, "no further from your footage than other real cameras"),
        ((OTHER_CAMERAS[1] + SIMULATORS[0]) / 2, "between other real cameras and known simulators"),
        (sum(SIMULATORS) / 2, "about as far from your footage as known simulators"),
        (2.0, "further from your footage than most known simulators"),
    ],
)
def test_a_gap_is_placed_between_own_footage_cameras_and_simulators(value, words):
    assert words in headline(gap_of(value - 0.01, value, value + 0.01, parts=PARTS))


@pytest.mark.parametrize(("rendering", "is_said"), [(0.3, False), (0.7, True)])
def test_a_gap_that_a_camera_could_have_is_not_called_rendering(rendering, is_said):
    gap = gap_of(0.2, rendering, 0.8, parts=PARTS | {"rendering": rendering})
    assert bool(where_it_lies(gap, SCHEMA.to_frame(), None)) == is_said


def test_another_models_gap_is_placed_by_the_floor_alone():
    assert "is 30 times as far" in headline(gap_of(0.8, 0.9, 1.0))


@pytest.mark.parametrize("parts", [{}, PARTS])
def test_few_data_are_called_few_and_not_real(parts):
    assert "too few" in headline(gap_of(0.0, 0.5, 1.1, parts=parts))
    wide_floor = gap_of(0.1, 0.5, 0.9, frames=10)
    assert "too few" in headline(gap_of(0.4, 0.6, 0.8, parts=parts), wide_floor)
    assert "as close" not in headline(gap_of(0.0, 0.03, 0.05, frames=5, parts=parts))


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((0.3, 0.6, 0.9), "a is closest to your footage, and c is furthest."),
        ((0.3, 0.85, 0.9), "a is closest to your footage."),
        ((0.3, 0.35, 0.9), "c is furthest from your footage; a and b cannot be ranked."),
        ((0.3, 0.35, 0.38), "These frames do not rank a, b and c: their intervals overlap."),
        ((0.3, 0.9), "a is closer to your footage than b."),
    ],
)
def test_no_order_is_claimed_between_overlapping_intervals(values, words):
    named = zip("abc", values, strict=False)
    rows = [Row(name, "candidate", gap_of(one - 0.05, one, one + 0.05)) for name, one in named]
    assert benchmark_answer(rows[::-1], FLOOR)[0] == words


@pytest.mark.parametrize(
    ("shift", "words", "reason"),
    [
        (-1, "batch fails the gate.", "is over the tolerance"),
        (0, "batch passes the gate.", "is within the tolerance"),
        (1, "batch passes the gate, and is improved.", "-21%"),
    ],
)
def test_a_gated_page_opens_with_the_verdict_and_its_reason(shift, words, reason):
    reference, batch = small_reference(), foggy_batch()
    old = rebuilt(batch, "old", batch.embeddings + offset(shift))
    row = row_for(batch, reference, verdict=judge(batch, reference, GateRule(), old))
    baseline = replace(row_for(old, reference), role="baseline")
    for answer in (benchmark_answer([baseline, row], FLOOR), dataset_answer(row, FLOOR)):
        assert answer[0] == words
        assert reason in answer[1]
