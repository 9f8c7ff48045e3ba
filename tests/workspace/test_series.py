import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sedd_ops.workspace.series import build_order, series_of
from tests.footage import FLAT, land
from tests.stored import history_of


@pytest.mark.parametrize(
    ("name", "series"),
    [
        ("carla-041", "carla"),
        ("b2", "b"),
        ("Build 12", "Build"),
        ("ue5-041", "ue5"),
        ("ue5_nightly_2027-01-04", "ue5_nightly"),
        ("sim-20270104T031500Z", "sim"),
        ("sim-2027-01-04-3f9c2ab", "sim"),
        ("sim_v1.2.3", "sim"),
        ("sim@3f9c2ab41d", "sim"),
        ("sim-effaced", "sim-effaced"),
        ("build-1-flat", "build-1-flat"),
        ("fleet", "fleet"),
        ("2027-01-04", "builds"),
        ("3f9c2ab", "builds"),
    ],
)
def test_a_series_is_the_name_without_its_closing_number_date_or_hash(name, series):
    assert series_of(name) == series


@settings(derandomize=True, max_examples=100)
@given(st.from_regex(r"[h-q][h-q_ ]{0,8}[h-q]", fullmatch=True), st.sets(st.integers(0, 10**9)))
def test_numbered_builds_form_one_series_in_their_order(stem, numbers):
    names = [f"{stem}-{number}" for number in sorted(numbers)]
    assert {series_of(name) for name in names} <= {stem}
    backwards = names[::-1]
    assert sorted(backwards, key=build_order) == names


def test_changed_frames_are_dated_anew_although_the_reference_changed_too(
    workspace, inbox, footage
):
    land(inbox, "sim-1")
    workspace.refresh()
    land(inbox, "sim-1", FLAT)
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    workspace.refresh()
    history = history_of(workspace)
    assert history.filter(dataset="sim-1")["frames_at"].n_unique() == 2
    assert history.filter(dataset="flat")["frames_at"].n_unique() == 1
    assert len(history.filter(dataset="flat")) == 2
