import shutil

import pytest

from sedd_ops import SeddError
from tests.footage import FLAT, append_settings, land, scores, write_renders


@pytest.fixture
def inbox(workspace):
    return workspace.home.root / "inbox"


def names(results):
    return {row.name for row in results.rows} - {"real", "flat"}


def test_a_batch_waits_for_its_marker_or_for_quiet(workspace, inbox):
    land(inbox, "marked")
    write_renders(inbox / "unmarked", routes=range(3))
    write_renders(inbox / ".uploading", routes=range(3))
    assert names(workspace.refresh()) == {"marked"}
    append_settings(workspace, "[inbox]\nquiet_seconds = 0")
    assert names(workspace.refresh()) == {"marked", "unmarked"}


def test_an_archive_scores_as_its_folder_does(workspace, inbox):
    shutil.make_archive(inbox / "packed", "zip", land(inbox, "loose"))
    found = scores(workspace.refresh())
    assert found["packed"] == pytest.approx(found["loose"])


def test_awkward_names_stay_distinct_and_inside_the_workspace(workspace, inbox):
    wanted = ["a.1", "a 1", "A_1", "a_1", "雨の夜", "<b>[x]*", "a...b", "flat"]
    for name in wanted:
        land(inbox, name, routes=range(3))
    results = workspace.refresh()
    assert len(names(results)) == len(wanted)
    assert set(wanted[:6]) < names(results)
    assert all(row.gap for row in results.rows)
    pages = {page.name.lower() for page in (workspace.home.root / "reports").glob("*/*.html")}
    assert len(pages) == len(results.rows)


def test_a_bad_batch_fails_alone_and_is_scored_once_mended(workspace, inbox):
    (inbox / "bad").mkdir(parents=True)
    (inbox / "bad" / "_SUCCESS").touch()
    land(inbox, "good")
    results = workspace.refresh()
    assert (results["bad"].status, results["good"].status) == ("failed", "scored")
    assert "no images" in results["bad"].notes[0]
    land(inbox, "bad", FLAT)
    assert scores(workspace.refresh())["bad"] == pytest.approx(scores(results)["flat"])


def test_an_expired_batch_keeps_its_score_until_it_is_removed(workspace, inbox, footage):
    batch = land(inbox, "old")
    before = scores(workspace.refresh())["old"]
    shutil.rmtree(batch)
    results = workspace.refresh()
    assert (results["old"].status, scores(results)["old"]) == ("expired", before)
    with pytest.raises(SeddError, match="stale"):
        workspace.gate("old", max=100)
    workspace.clean()
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    assert scores(workspace.refresh())["old"] != before, "it follows the new reference"
    workspace.remove("old")
    assert "old" not in names(workspace.refresh())


def test_a_removed_batch_returns_only_when_it_changes(workspace, inbox):
    batch = land(inbox, "batch")
    workspace.refresh()
    workspace.remove("batch")
    assert batch.exists()
    assert not names(workspace.refresh())
    land(inbox, "batch", FLAT)
    assert names(workspace.refresh()) == {"batch"}


def test_a_training_inbox_makes_a_new_version_for_every_row(workspace, inbox):
    before = scores(workspace.refresh())
    append_settings(workspace, '[inbox]\nrole = "training"')
    land(inbox, "nightly", routes=range(10, 14))
    results = workspace.refresh()
    assert (results.model_version, results["nightly"].role) == ("2", "training")
    assert scores(results)["flat"] != before["flat"]
