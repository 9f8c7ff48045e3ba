import shutil

import numpy as np
import pytest
from PIL import Image

from sedd_ops import SeddError, Workspace, compare
from tests.footage import FLAT, append_settings, land, land_copy, save, scores, write_renders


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
    assert workspace.refresh()["flat"].verdict.outcome == "pass"
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    verdict = workspace.refresh()["flat"].verdict
    assert verdict.outcome == "fail"
    assert "choose the limit again" in verdict.reason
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


def test_saving_changes_only_the_keys_that_are_given(workspace, footage):
    workspace.add("old", footage / "textured")
    workspace.gate("flat", against="old", tolerance=0.2, save=True)
    workspace.gate("flat", max=100, save=True)
    rule = workspace.home.settings().gate
    assert (rule.against, rule.tolerance, rule.max) == ("old", 0.2, 100)


def test_a_baseline_that_is_the_candidate_or_has_expired_judges_nothing(workspace, inbox):
    batch = land(inbox, "old")
    workspace.refresh()
    with pytest.raises(SeddError, match="its own baseline"):
        workspace.gate("flat", against="flat")
    shutil.rmtree(batch)
    with pytest.raises(SeddError, match="baseline old have expired"):
        workspace.gate("flat", against="old")


def test_a_rolling_gate_judges_against_the_last_of_the_series_that_passed(
    workspace, inbox, footage
):
    append_settings(workspace, "[gate]\nrolling = true\n[inbox]\nkeep = 3")
    builds = {"sim-8": "textured", "sim-9": "textured", "sim-10": "flat", "toy-1": "flat"}
    for name, source in builds.items():
        land_copy(inbox, name, footage / source)
    workspace.refresh()
    for name in ("sim-11", "sim-12"):
        land_copy(inbox, name, footage / "flat")
    found = {one.name: (one.outcome, one.baseline) for one in workspace.refresh().verdicts}
    assert found == {
        "flat": ("pass", None),
        "sim-8": ("pass", None),  # old, and kept because the gate needs it
        "sim-9": ("pass", "sim-8"),
        "sim-10": ("fail", "sim-9"),
        "sim-11": ("fail", "sim-9"),
        "sim-12": ("fail", "sim-9"),
        "toy-1": ("pass", None),
    }
    assert workspace.gate("sim-12").baseline == "sim-9"


def test_small_steps_that_add_up_do_not_pass_a_rolling_gate(workspace, inbox, footage):
    append_settings(workspace, "[gate]\nrolling = true\ntolerance = 0.1")
    for step in range(10):
        for path in (footage / "textured").rglob("*.png"):
            good, bad = Image.open(path), Image.open(str(path).replace("textured", "flat"))
            blend = Image.blend(good, bad, step / 15)
            save(inbox / f"sim-{step}" / path.relative_to(footage / "textured"), blend)
        (inbox / f"sim-{step}/_SUCCESS").touch()
    results = workspace.refresh()
    first, last = results["sim-0"], results["sim-9"]
    assert last.gap.sedd1 > 1.2 * first.gap.sedd1
    assert workspace.gate("sim-9", against="sim-8", tolerance=0.1).outcome == "pass"
    assert results["sim-1"].verdict.outcome == "pass"
    assert last.verdict.outcome != "pass"


def test_a_frozen_file_holds_the_model_that_the_settings_now_give(workspace, footage, tmp_path):
    workspace.add("renders", footage / "textured", role="training")
    frozen = workspace.freeze(tmp_path / "real.sedd")
    assert frozen.model_version == workspace.refresh().model_version == "2"
