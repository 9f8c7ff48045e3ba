import numpy as np
import pytest

from sedd_ops.gap.breakdown import break_down, like_for_like
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import measure_gap
from tests.gap.simulation import embedded, offset, real, simulated


def in_weather(name, rainy, clear, *, labels=("rain", "clear")):
    conditions = [labels[0]] * rainy + [labels[1]] * clear
    points = np.outer(np.arange(rainy + clear) < rainy, offset(2))
    return embedded(name, points, condition=conditions)


def test_a_rainier_batch_is_not_taken_for_a_worse_renderer():
    reference = Reference([in_weather("fleet", 10, 90)], 2.0)
    batch = in_weather("batch", 80, 20, labels=("Rain", "clear"))
    assert measure_gap(batch, reference).sedd1 == pytest.approx(1.4)
    alike = like_for_like(batch, reference)
    assert (alike.frames, alike.sedd1.value) == (100, pytest.approx(0, abs=1e-9))


def test_conditions_that_the_reference_lacks_are_left_out():
    reference = Reference([in_weather("fleet", 10, 90)], 2.0)
    batch = in_weather("batch", 30, 20, labels=("clear", "snow"))
    alike = like_for_like(batch, reference)
    assert (alike.frames, alike.sedd1.value) == (30, pytest.approx(2))
    assert like_for_like(batch, real(np.random.default_rng(0))) is None


def test_groups_come_worst_first_with_their_own_scores():
    rng = np.random.default_rng(0)
    reference = real(rng)
    camera = ["front"] * 20 + ["left"] * 18 + [None] * 2
    centres = np.outer([1] * 20 + [4] * 18 + [9] * 2, offset(1))
    columns = {"attr.id": [f"id{i}" for i in range(40)], "attr.build": ["7"] * 40}
    batch = simulated("batch", rng, [4] * 10, centres, camera=camera, **columns)
    groups = break_down(batch, reference)
    assert groups["by"].unique(maintain_order=True).to_list() == ["camera", "drive"]
    left, front, unlabelled = groups.filter(by="camera").to_dicts()
    assert (left["value"], front["value"], unlabelled["sedd1_low"]) == ("left", "front", None)
    gap = measure_gap(batch.take(np.arange(20)), reference)
    assert [front[f"sedd1{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [gap.sedd1, *gap.sedd1_interval]
    )


def test_a_numeric_attribute_is_grouped_into_ranges():
    sun = np.arange(50)
    batch = embedded("batch", np.outer(sun, offset(1)), **{"attr.sun": sun.astype(str)})
    groups = break_down(batch, real(np.random.default_rng(0))).filter(by="attr.sun")
    assert groups["value"].to_list() == ["40 to 49", "30 to 39", "20 to 29", "10 to 19", "0 to 9"]
