import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.base.errors import SeddError
from sedd_ops.gap import distances
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.score import Gap, measure_gap, measure_own_gap
from sedd_ops.gap.sets import even_samples
from tests.gap.simulation import embedded, offset, real, simulated


def direct_sedd2(candidate, real_sets, bandwidth):
    def mean_kernel(xs, ys):
        return np.mean(
            [
                np.exp(-np.sum((x.astype(float) - y) ** 2) / (2 * bandwidth**2))
                for i, x in enumerate(xs)
                for j, y in enumerate(ys)
                if xs is not ys or i != j
            ]
        )

    within = np.mean([mean_kernel(one, other) for one in real_sets for other in real_sets])
    across = np.mean([mean_kernel(candidate, one) for one in real_sets])
    return mean_kernel(candidate, candidate) + within - 2 * across


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    size=st.integers(5, 25),
    real_sizes=st.lists(st.integers(5, 20), min_size=1, max_size=3),
    drives=st.integers(1, 9),
    origin=st.sampled_from([0, 1000]),
)
def test_scores_match_direct_sums_with_equal_weight_a_dataset(size, real_sizes, drives, origin):
    rng = np.random.default_rng(size)

    def make(name, count, centre):
        points = rng.normal(origin + centre, size=(count, 8))
        return embedded(name, points, rng.integers(drives, size=count))

    candidate = make("batch", size, 0.5)
    sets = [make(f"real{i}", count, i / 3) for i, count in enumerate(real_sizes)]
    gap = measure_gap(candidate, Reference(sets, 3.0))

    centre = np.mean([one.embeddings.astype(float).mean(0) for one in sets], axis=0)
    sedd1 = np.linalg.norm(candidate.embeddings.astype(float).mean(0) - centre)
    sedd2 = direct_sedd2(candidate.embeddings, [one.embeddings for one in sets], 3.0)
    assert (gap.sedd1, gap.sedd2) == pytest.approx((sedd1, sedd2), abs=1e-10)
    assert gap.sedd1_interval[0] <= gap.sedd1 <= gap.sedd1_interval[1]
    assert gap.sedd2_interval[0] <= gap.sedd2 <= gap.sedd2_interval[1]


def figures(gap):
    return [gap.sedd1, gap.sedd2, *gap.sedd1_interval, *gap.sedd2_interval]


@pytest.mark.parametrize("sizes", [[40], [9] * 7, [1] * 300, [2600, 2600]])
def test_row_order_changes_nothing(sizes):
    rng = np.random.default_rng(0)
    reference, batch = real(rng), simulated("batch", rng, sizes, offset(1))
    shuffled = Reference([reference.sets[0].take(rng.permutation(len(reference)))], 2.0)
    other = measure_gap(batch.take(rng.permutation(len(batch))), shuffled)
    assert figures(other) == pytest.approx(figures(measure_gap(batch, reference)), abs=1e-9)
    assert figures(shuffled.floor) == pytest.approx(figures(reference.floor), abs=1e-9)


def test_block_size_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    sets, batch = real(rng).sets, simulated("batch", rng, [9] * 7, offset(1))
    whole = measure_gap(batch, Reference(sets, 2.0))
    monkeypatch.setattr(distances, "BLOCK_VALUES", 700)
    assert figures(measure_gap(batch, Reference(sets, 2.0))) == pytest.approx(figures(whole))


def test_a_huge_set_is_sampled_for_sedd2_in_bounded_memory_and_says_so():
    rng = np.random.default_rng(0)
    batch = embedded("batch", rng.standard_normal((100_000, 64), np.float32) / 8 + offset(1))
    reference = real(rng)
    tracemalloc.start()
    gap = measure_gap(batch, reference)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    assert (gap.frames, gap.drives) == (100_000, 100_000)
    assert "5,000 of 100,000" in gap.notes[0]
    exact = np.linalg.norm(batch.embeddings.mean(0, dtype=float) - reference.centre)
    assert gap.sedd1 == pytest.approx(exact)


def test_a_sample_of_the_reference_is_shared_evenly():
    sets = [embedded("real", np.zeros((size, 2))) for size in (500, 10, 70)]
    assert [len(one) for one in even_samples(sets, 100)] == [45, 10, 45]
    assert [len(one) for one in even_samples(sets, 1000)] == [500, 10, 70]


def test_too_few_frames_names_the_number_found_and_needed():
    rng = np.random.default_rng(0)
    with pytest.raises(SeddError, match=r"batch.*found 4 \(left out: 9 night\), need at least 5"):
        measure_gap(simulated("batch", rng, [4], lost={"night": 9}), real(rng))
    with pytest.raises(SeddError, match=r"reference.*found 3, need at least 5"):
        real(rng, drives=1, frames=3)


def test_nan_is_never_a_result():
    with pytest.raises(SeddError, match="not finite"):
        embedded("batch", np.full((6, 4), np.nan))
    flat = Reference([embedded("a", np.ones((12, 4))), embedded("b", np.ones((1, 4)))], 1.0)
    assert figures(measure_gap(embedded("batch", np.ones((6, 4))), flat)) == pytest.approx(
        [0] * 6, abs=1e-7
    )
    assert figures(flat.floor) == pytest.approx([0] * 6, abs=1e-7)


def test_few_drives_use_blocks_and_say_so():
    rng = np.random.default_rng(0)
    gap = measure_gap(simulated("batch", rng, [30, 30]), real(rng))
    assert "these 2 drives only" in gap.notes[0]
    assert not measure_gap(simulated("batch", rng, [6] * 5), real(rng)).notes
    assert Gap.from_dict(json.loads(json.dumps(gap.as_dict()))) == gap


def test_a_reference_sets_own_row_compares_disjoint_drives():
    # Each drive has a direction to itself, so only disjoint halves are sqrt(2 / 5) apart.
    drives = np.repeat(np.arange(10), 3)
    reference = Reference([embedded("real", np.eye(10)[drives], drives)], 1.0)
    gap = measure_own_gap("real", reference)
    assert (gap.frames, gap.sedd1) == (15, pytest.approx(np.sqrt(2 / 5)))
    assert reference.floor.sedd1 == pytest.approx(np.sqrt(2 / 5))


def test_a_tiny_reference_has_no_floor_and_no_own_row():
    reference = real(np.random.default_rng(0), drives=7, frames=1)
    assert reference.floor is None
    with pytest.raises(SeddError, match="found 7, need at least 10"):
        measure_own_gap("real", reference)


def test_a_fit_s_optimism_raises_the_floor_and_lowers_only_the_lower_end_of_a_gap():
    rng = np.random.default_rng(0)
    plain, batch = real(rng), simulated("batch", rng, [8] * 6, offset(3))
    fitted = Reference(plain.sets, plain.bandwidth, optimism=0.5)
    before, after = measure_gap(batch, plain), measure_gap(batch, fitted)
    assert (after.sedd1, after.sedd2) == (before.sedd1, before.sedd2)
    assert np.subtract(before.sedd1_interval, after.sedd1_interval) == pytest.approx([0.5, 0])
    assert 0 < after.sedd2_interval[0] < before.sedd2_interval[0]
    assert fitted.floor.sedd1 == pytest.approx(plain.floor.sedd1 + 0.5)
    assert measure_own_gap("real", fitted) == measure_own_gap("real", plain)
