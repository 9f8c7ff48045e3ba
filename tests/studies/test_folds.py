import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.studies.folds import Subject, plan_folds, settle_subjects


def subject(name, role, origin=None, family=None, frames=12):
    table = pl.DataFrame({"split": ["train", "test"] * (frames // 2), "excluded": None})
    return Subject(Dataset(name, Source(location=name), "folder", {}, table), role, origin, family)


def names(subjects):
    return [one.name for one in subjects]


def test_each_real_family_meets_each_synthetic_one_unseen():
    subjects, _ = settle_subjects(
        [
            subject("kitti", "reference"),
            subject("bdd", "reference"),
            subject("waymo", "candidate", "real"),
            subject("carla", "training"),
            subject("idda", "candidate", "synthetic", "carla"),
            subject("synthia", "training"),
        ]
    )
    assert [names(fold.unseen) for fold in plan_folds(subjects)] == [
        [real, *renders]
        for real in ("waymo", "bdd", "kitti")
        for renders in (["carla", "idda"], ["synthia"])
    ]


def test_what_cannot_be_used_is_named():
    usable, notes = settle_subjects([subject("x", "candidate"), subject("y", "training", frames=4)])
    assert usable == []
    assert "x is left out: state its origin" in notes[0]
    assert "y is left out: it has fewer than 5 frames" in notes[1]


KINDS = [
    ("reference", "real"),
    ("candidate", "real"),
    ("training", "synthetic"),
    ("candidate", "synthetic"),
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(KINDS), st.sampled_from("abcd")), max_size=9))
def test_no_fold_scores_a_family_that_it_trains_on(draws):
    subjects = [subject(str(n), *kind, family) for n, (kind, family) in enumerate(draws)]
    for fold in plan_folds(settle_subjects(subjects)[0]):
        trained = {(one.origin, one.family) for one in fold.reference + fold.renders}
        assert trained.isdisjoint((one.origin, one.family) for one in fold.unseen)
        assert fold.renders
        assert {one.role for one in fold.reference} == {"reference"}
