import shutil

import numpy as np
import pytest

from sedd_ops import SeddError, Workspace, compare
from tests.footage import FLAT, append_settings, save, scores, write_renders


def test_the_gate_judges_the_files_as_they_are_now(workspace, tmp_path, footage):
    workspace.add("old", footage / "textured")
    workspace.add("new", new := write_renders(tmp_path / "new"))
    workspace.refresh()
    assert workspace.gate("new", against="old").outcome == "pass"
    write_renders(new, FLAT)
    assert workspace.gate("new", against="old").outcome == "fail"


@pytest.mark.parametrize("lost", [5, 12])
def test_blacked_out_frames_fail_although_they_are_dropped(workspace, tmp_path, lost):
    batch = write_renders(tmp_path / "batch")
    for number, path in enumerate(sorted(batch.rglob("*.png"))[:lost]):
        save(path, np.random.default_rng(number).integers(0, 6, (256, 448, 3)))
    workspace.add("batch", batch)
    assert workspace.gate("batch", max=100).outcome == "fail"
    workspace.freeze(frozen := tmp_path / "real.sedd")
    assert compare(frozen, batch, max=100).exit_code == 1


def test_a_stored_limit_holds_only_for_its_model_and_reference(workspace, footage):
    workspace.gate("flat", max=100, save=True)
    assert workspace.refresh()["flat"].verdict["outcome"] == "pass"
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    verdict = workspace.refresh()["flat"].verdict
    assert verdict["outcome"] == "fail"
    assert "choose the limit again" in verdict["reason"]
    with pytest.raises(SeddError, match="choose the limit again"):
        workspace.gate("flat")


def test_a_frozen_file_scores_and_judges_as_its_workspace_does(
    workspace, tmp_path, footage, monkeypatch
):
    workspace.add("textured", footage / "textured")
    expected, verdict = workspace.refresh(), workspace.gate("flat", against="textured")
    workspace.freeze(frozen := tmp_path / "yardstick")
    monkeypatch.setenv("SEDD_WEIGHTS", "no weights are needed")
    results = compare(frozen, footage / "flat", against=footage / "textured", out=tmp_path / "out")
    assert scores(results)["flat"] == pytest.approx(scores(expected)["flat"], abs=1e-4)
    assert (results.exit_code, results.floor) == (verdict.exit_code, expected.floor)
    assert results.model_version == expected.model_version
    assert "route" in (tmp_path / "out/summary.md").read_text()

    pinned = Workspace(tmp_path / "pinned")
    pinned.add("flat", footage / "flat")
    pinned.add("new-footage", footage / "other-real", role="reference", night="keep")
    shutil.copy(frozen, pinned.home.root)
    append_settings(pinned, '[model]\nfrozen = "yardstick"')
    assert scores(pinned.refresh())["flat"] == pytest.approx(scores(expected)["flat"], abs=1e-4)


@pytest.mark.parametrize("place", [0.5, 0.999])
def test_a_damaged_frozen_file_is_refused(workspace, tmp_path, footage, place):
    workspace.freeze(frozen := tmp_path / "real.sedd")
    content = bytearray(frozen.read_bytes())
    content[int(place * len(content))] ^= 1
    frozen.write_bytes(content)
    with pytest.raises(SeddError, match="not a whole frozen file"):
        compare(frozen, footage / "flat")


def test_sibling_datasets_are_screened_on_the_benchmark(workspace, footage):
    workspace.add("textured", footage / "textured")
    append_settings(workspace, '[[screenings]]\ndatasets = ["textured"]\nbaseline = "flat"')
    (screening,) = workspace.refresh().screenings
    assert screening.contrasts[0].change.pairs == 12
    assert screening.sentences == workspace.screen("textured", baseline="flat").sentences
    assert "closed" in (workspace.home.root / "reports/index.html").read_text()
