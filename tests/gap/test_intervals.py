"""Coverage on correlated frames. `python -m tests.gap.trials` runs the same trials at length."""

import numpy as np
import pytest
from scipy import stats

from sedd_ops.gap.intervals import Term, length_of_means, length_of_products, ratio_interval
from sedd_ops.gap.score import measure_gap
from tests.gap.simulation import offset, real, simulated
from tests.gap.trials import change_coverage, score_coverage

FIVE, UNEQUAL = [8] * 5, [2, 3, 6, 12, 35]


@pytest.mark.parametrize(
    ("sizes", "gap", "decay"),
    [
        (FIVE, 0, 1),
        (FIVE, 0.5, 2.5),
        (FIVE, 0.5, 0),
        (FIVE, 4, 2.5),
        (UNEQUAL, 0, 2.5),
        (UNEQUAL, 0.7, 1),
        ([2] * 30, 0.3, 1),
    ],
)
def test_both_intervals_cover_the_true_gap(sizes, gap, decay):
    assert min(score_coverage(sizes, gap=gap, decay=decay, trials=150)) >= 0.9


@pytest.mark.parametrize(("gap", "paired"), [(0, True), (4, True), (0, False), (4, False)])
def test_the_interval_of_a_change_covers_the_true_change(gap, paired):
    assert change_coverage(FIVE, gap=gap, paired=paired, decay=1, trials=120) >= 0.9


def test_far_from_zero_the_interval_is_students():
    values = np.array([1001.0, 1003, 998, 1000, 1004])
    estimate = length_of_means([Term(1, np.full(5, 7))], values[:, None])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert estimate.interval == pytest.approx(tuple(expected), abs=0.01)


def test_inner_products_give_the_same_interval_as_the_means():
    rng = np.random.default_rng(0)
    terms = [Term(1, rng.integers(1, 30, 6)), Term(-1, rng.integers(1, 30, 9))]
    means = rng.normal(size=(15, 4)) + np.outer(np.arange(15) < 6, [3, 0, 0, 0])
    direct = length_of_means(terms, means)
    assert direct.low > 0
    assert length_of_products(terms, means @ means.T).interval == pytest.approx(direct.interval)


def test_more_drives_narrow_an_interval_and_copies_of_frames_do_not():
    rng = np.random.default_rng(0)
    reference = real(rng, drives=300, frames=1)
    few = simulated("few", rng, [4] * 6, offset(3, 0))

    def width(batch):
        return np.ptp(measure_gap(batch, reference).sedd1_interval)

    assert width(few.take(np.tile(np.arange(24), 20))) == pytest.approx(width(few))
    assert width(simulated("many", rng, [4] * 120, offset(3, 0))) < width(few) / 2


def test_a_ratios_interval_ends_where_its_test_just_rejects():
    errors = np.random.default_rng(0).normal(size=(6, 2)) / 3
    low, high = ratio_interval(3, 5, errors)
    assert low < 3 / 5 < high
    for end in (low, high):
        assert abs(3 - 5 * end) == pytest.approx(np.linalg.norm(errors @ [1, -end]))
    assert np.isinf(ratio_interval(3, 0.01, errors)).any()
