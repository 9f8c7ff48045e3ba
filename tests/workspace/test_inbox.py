import os
import shutil
import subprocess
import time

import pytest

from sedd_ops import SeddError
from sedd_ops.workspace import publishing
from tests.footage import (
    FLAT,
    append_settings,
    files_of,
    land,
    land_copy,
    scores,
    write_renders,
)
from tests.stored import embeddings_of, history_of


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


def test_a_batch_that_expires_piecemeal_keeps_the_score_of_all_of_it(workspace, inbox):
    batch = land(inbox, "old")
    before = scores(workspace.refresh())["old"]
    for route in range(5):
        shutil.rmtree(batch / f"route-{route}")
        if route % 2 == 0:
            results = workspace.refresh()
            assert (results["old"].status, scores(results)["old"]) == ("expired", before)
    workspace.clean()
    assert len(embeddings_of(workspace).filter(dataset="old")) == 12
    land(inbox, "old", FLAT, routes=range(4))
    results = workspace.refresh()
    assert (results["old"].status, results["old"].gap.frames) == ("scored", 10)


def test_an_expired_batch_whose_cache_is_deleted_stops_nothing(workspace, inbox, footage):
    batch = land(inbox, "old")
    before = scores(workspace.refresh())["old"]
    shutil.rmtree(batch)
    shutil.rmtree(workspace.home.cache)
    assert scores(workspace.refresh())["old"] == before
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    for _ in range(2):
        results = workspace.refresh()
        assert (results["old"].status, results["flat"].status) == ("expired", "scored")


@pytest.mark.parametrize("damaged", ["inbox/*.json", "inbox/*", "datasets/old/record.json"])
def test_a_damaged_record_does_not_lose_an_expired_batch(workspace, inbox, damaged):
    batch = land(inbox, "old")
    before = scores(workspace.refresh())["old"]
    shutil.rmtree(batch)
    for path in workspace.home.state.glob(damaged):
        path.write_text("{")
    workspace.clean()
    assert scores(workspace.refresh())["old"] == before


def test_a_marker_that_came_first_does_not_complete_a_batch(workspace, inbox):
    (batch := inbox / "batch").mkdir(parents=True)
    (batch / "_SUCCESS").touch()
    write_renders(batch, routes=range(3))
    assert not names(workspace.refresh())
    land(inbox, "batch")
    assert workspace.refresh()["batch"].gap.frames == 12


def test_a_paused_copy_waits_longer_and_leaves_no_trace_in_the_history(workspace, inbox, footage):
    append_settings(workspace, "[inbox]\nquiet_seconds = 1")
    write_renders(inbox / "build-1", routes=range(3))
    time.sleep(1)
    assert workspace.refresh()["build-1"].gap.frames == 6, "nothing tells that it has only paused"
    land(inbox, "build-1")
    workspace.refresh()
    assert history_of(workspace).filter(dataset="build-1")["frames"].to_list() == [12]
    write_renders(inbox / "build-2", routes=range(3))
    time.sleep(1)
    assert names(workspace.refresh()) == {"build-1"}, "it is smaller than the last of its series"


def test_a_file_dated_in_the_future_keeps_no_batch_waiting(workspace, inbox):
    batch = land(inbox, "batch")
    os.utime(next(batch.rglob("*.png")), (time.time() + 1e7,) * 2)
    append_settings(workspace, "[inbox]\nquiet_seconds = 0")
    assert names(workspace.refresh()) == {"batch"}


def test_an_empty_batch_is_reported_and_never_called_expired(workspace, inbox):
    (inbox / "empty").mkdir(parents=True)
    append_settings(workspace, "[inbox]\nquiet_seconds = 0")
    for _ in range(2):
        row = workspace.refresh()["empty"]
        assert row.status == "failed"
        assert "no images" in row.notes[0]


def test_a_removed_batch_stays_away_when_only_its_permissions_change(workspace, inbox):
    batch = land(inbox, "batch")
    workspace.refresh()
    workspace.remove("batch")
    subprocess.run(["chmod", "-R", "g+w", batch], check=True)
    (batch / ".DS_Store").touch()
    append_settings(workspace, "[inbox]\nquiet_seconds = 0")
    assert not names(workspace.refresh())
    shutil.rmtree(batch / "route-0")
    assert not names(workspace.refresh()), "nor when its files expire"


def test_keep_retires_old_batches_and_keeps_their_history(workspace, inbox, footage):
    append_settings(workspace, "[inbox]\nkeep = 1")
    land(inbox, "sim-9", routes=range(10, 16))
    land_copy(inbox, "other-1", footage / "flat")
    workspace.refresh()
    cached = sum(map(len, files_of(workspace.home.cache).values()))
    before = files_of(inbox / "sim-9")
    land_copy(inbox, "sim-10", footage / "flat")
    for _ in range(2):
        assert names(workspace.refresh()) == {"sim-10", "other-1"}
    assert history_of(workspace).filter(series="sim")["dataset"].to_list() == ["sim-9", "sim-10"]
    assert "sim-9" not in embeddings_of(workspace)["dataset"]
    assert sum(map(len, files_of(workspace.home.cache).values())) < cached
    assert files_of(inbox / "sim-9") == before


def test_a_landing_leaves_the_embeddings_of_a_long_past_alone(
    workspace, inbox, footage, monkeypatch
):
    monkeypatch.setattr(publishing, "MOST_OPEN_ROWS", 30)
    for number in range(3):
        land_copy(inbox, f"b{number}", footage / "flat")
    workspace.refresh()
    (sealed,) = workspace.home.root.glob("embeddings/earlier-*")
    inode = sealed.stat().st_ino
    land_copy(inbox, "b3", footage / "flat")
    workspace.refresh()
    assert sealed.stat().st_ino == inode
    assert len(embeddings_of(workspace)) == 30 + 5 * 12
    workspace.add("renders", footage / "textured", role="training")
    version = workspace.refresh().model_version
    assert embeddings_of(workspace)["model_version"].unique().to_list() == [version]


def test_another_camera_does_not_take_the_place_of_one_that_has_expired(workspace, inbox):
    write_renders(inbox / "rig/cam_rear", FLAT)
    land(inbox, "rig/cam_front")
    (inbox / "rig/_SUCCESS").touch()
    before = scores(workspace.refresh())["rig"]
    shutil.rmtree(inbox / "rig/cam_front")
    results = workspace.refresh()
    assert (results["rig"].status, scores(results)["rig"]) == ("expired", before)
