import pytest

from sedd_ops.gap.score import Gap
from sedd_ops.studies.changes import CHANGES
from sedd_ops.studies.checks import Evidence, run_checks
from sedd_ops.studies.order import order_accuracy
from sedd_ops.studies.trials import Response, Scores


def gap(value):
    return Gap(10, 2, value, value**2, (0, 9), (0, 9))


def failed(*, real=0.2, mixture=(0.2, 0.5, 1.0), **after):
    """The checks that fail when a sound model's figures are changed so."""
    sound = {name: 1 + n / 1000 for n, name in enumerate(CHANGES, 1)}
    scores = Scores(("carla",), {"bdd": gap(real)}, {"carla": gap(1.0)}, {"bdd to carla": mixture})
    responses = [Response("carla", True, known, 1.0, sound | after) for known in (False, True)]
    checks = run_checks("default", Evidence([scores], responses))
    return [check.name for check in checks if not check.met]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, []),
        ({"real": 1.0}, ["order_accuracy"]),
        ({"H.264": 0.94}, ["codec_shift"]),
        ({"2/3 size": 1.11}, ["size_shift"]),
        ({"stripes": 0.94}, ["gap_left_by_damage"]),
        ({"1-pixel blur": 0.81}, []),
        ({"1-pixel blur": 0.79}, ["gap_left_by_blur"]),
        ({"banding 16": 2.0}, ["rising_builds_unseen", "rising_builds_trained"]),
        ({"mixture": (0.2, 0.1, 1.0)}, ["rising_mixtures"]),
    ],
)
def test_each_fault_fails_its_own_check(fault, expected):
    assert failed(**fault) == expected


def test_without_evidence_nothing_is_met_and_each_check_says_what_it_needs():
    for check in run_checks("default", Evidence([], [])):
        assert (check.value, check.met) == (None, None)
        assert check.detail.startswith("Not checked: it needs")


def test_gaps_are_ordered_within_a_fold_only():
    order = order_accuracy([({"a": 1, "b": 3}, {"x": 2}), ({"a": 10}, {"y": 20, "z": 30})])
    assert (order.pairs, order.wrong, order.accuracy) == (4, (("b", "x"),), 0.75)
