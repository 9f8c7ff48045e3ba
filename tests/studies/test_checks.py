import polars as pl
import pytest

from sedd_ops.studies.checks import (
    coverage_figures,
    hold_against_targets,
    model_figures,
    order_figures,
    training_figures,
)
from sedd_ops.studies.evidence import CHANGED, GAPS, HALVES, OWN_DRIVES, Evidence
from sedd_ops.studies.order import order_accuracy

# Each dataset's origin, whether it was trained on, and its gap under a sound model.
SOUND = {
    "own": (OWN_DRIVES, False, 0.1),
    "camera": ("real", False, 0.2),
    "known camera": ("real", True, 5.0),
    "render": ("synthetic", False, 1.0),
    "known render": ("synthetic", True, 0.01),
    "splat": ("neural", False, 0.5),
}
KINDS = ("codec", "size", "blur", "damage", "damage when broken", "ladder", "mixture", "blend")


def gaps(spread=0.2, reference="a", recoded=None, **faults):
    rows = [
        {"reference": reference, "dataset": name, "trained_on": known, "origin": origin}
        | {"sedd1": faults.get(name, gap), "sedd2": gap, "spread": spread}
        | {"recoded": recoded if origin == "real" else None}
        for name, (origin, known, gap) in SOUND.items()
    ]
    return pl.DataFrame(rows, GAPS)


def failed(*, spread=0.2, low=0.0, floor=0.2, trained=None, **faults):
    """The checks that fail when a sound model's figures are changed so."""
    after = dict.fromkeys(KINDS, 2.02) | {"blend": 1.9} | faults
    steps = [
        ("default", "a", "render", known, kind, "x", "x", 2.0, after[kind])
        for kind in KINDS
        for known in (False, True)
    ]
    evidence = Evidence(gaps(spread, **faults), pl.DataFrame(steps, CHANGED, orient="row"))
    halves = pl.DataFrame([("a", "half", 0.1, low, floor)], HALVES, orient="row")
    with_training = gaps(**(trained or faults))
    figures = (
        order_figures(evidence.gaps, "sedd1")
        | model_figures(evidence)
        | training_figures(evidence.gaps, with_training, with_training)
        | coverage_figures(halves)
    )
    return [check.name for check in hold_against_targets("", figures) if check.met is False]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, []),
        ({"render": 0.2}, ["order_accuracy", "worst_reference"]),
        ({"own": 0.3}, ["own_drives"]),
        ({"trained": {"render": 0.1}}, ["order_change_by_training"]),
        ({"splat": 0.1}, ["neural_order", "neural_order_trained", "neural_order_trained_recoded"]),
        ({"trained": {"recoded": 0.6}}, ["neural_order_trained_recoded"]),
        ({"codec": 1.88}, ["codec_shift"]),
        ({"size": 2.17}, ["size_shift"]),
        ({"damage": 1.88}, ["gap_left_by_damage"]),
        ({"damage when broken": 1.88}, ["gap_left_when_broken"]),
        ({"blur": 1.62}, []),
        ({"blur": 1.58}, ["gap_left_by_blur"]),
        ({"blend": 2.0}, ["falling_blends"]),
        ({"spread": 0.09}, ["spread"]),
        ({"ladder": 2.0}, ["rising_builds_unseen", "rising_builds_trained"]),
        ({"mixture": 1.9}, ["rising_mixtures"]),
        ({"low": 0.01}, ["interval_coverage"]),
        ({"floor": 0.09}, ["floor_coverage"]),
    ],
)
def test_each_fault_fails_its_own_check(fault, expected):
    assert failed(**fault) == expected


def test_the_worst_reference_is_named():
    figures = order_figures(pl.concat([gaps(), gaps(reference="b", render=0.15)]), "sedd1")
    assert figures["order_accuracy"] == (0.5, "1 of 2 pairs; wrong: render before camera against b")
    assert figures["worst_reference"] == (0, "b, of 2 references")


def test_without_evidence_nothing_is_met_and_each_check_says_what_it_needs():
    none = Evidence()
    figures = (
        order_figures(none.gaps, "sedd1")
        | model_figures(none)
        | training_figures(none.gaps, none.gaps, none.gaps)
        | coverage_figures(none.halves)
    )
    checks = hold_against_targets("default", figures)
    assert len(checks) == len(figures)
    for check in checks:
        assert (check.value, check.met) == (None, None)
        assert check.detail.startswith("Not checked: it needs")


def test_gaps_are_ordered_under_one_reference_only():
    table = pl.DataFrame(
        {
            "reference": list("pppqqq"),
            "dataset": list("abxayz"),
            "origin": ["real", "real", "synthetic", "real", "synthetic", "synthetic"],
            "gap": [1, 3, 2, 10, 20, 30],
        }
    )
    order = order_accuracy(table, "gap")
    assert (order.pairs, order.wrong, order.accuracy) == (4, ("x before b against p",), 0.75)
