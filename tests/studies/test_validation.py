import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.source import Source
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.studies import retraining, validation
from sedd_ops.studies.changes import CHANGES, find_blends
from sedd_ops.studies.datasets import StudyDataset, halve
from sedd_ops.studies.evidence import gather_evidence
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.train import train
from tests.footage import save


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 8), min_size=1, max_size=8), st.integers(0, 9))
def test_halves_share_no_frame_and_share_a_drive_only_when_they_must(sizes, seed):
    drives = [str(drive) for drive, size in enumerate(sizes) for _ in range(size)]
    table = pl.DataFrame({"drive": drives, "excluded": None}).with_row_index("frame")
    halves = halve(Dataset("camera", None, "plain", {}, table), seed)
    assert (halves is None) == (len(drives) < 10)
    if halves:
        first, second = (half.frames for half in halves)
        assert sorted([*first["frame"], *second["frame"]]) == list(range(len(drives)))
        assert min(len(first), len(second)) >= 5
        if len(drives) >= 9 + max(sizes):
            assert set(first["drive"]).isdisjoint(second["drive"])


def test_a_blend_runs_from_the_render_s_gap_to_its_twin_s(cut, footage, store, model, tmp_path):
    raw = cut("flat", "candidate", origin="synthetic", test=5)
    for frame in raw.dataset.frames["frame"]:
        save(tmp_path / frame, np.asarray(Image.open(footage / "textured" / frame)))
    twins = store.load("twins", Source(location=str(tmp_path), night="keep"))
    assert find_blends([raw, StudyDataset(twins, "candidate", "enhanced", "other")], 12) == []

    blends = find_blends([raw, StudyDataset(twins, "candidate", "enhanced", "flat")], 12)
    yardstick = Yardstick.from_datasets(model, [cut("real", "reference", val=9).dataset], store)
    found = gather_evidence(
        yardstick, store, [raw], recipe="", trained_families=set(), blends=blends
    )
    steps = found.changed.filter(kind="blend")
    ends = [yardstick.gap(yardstick.embed(one, store)).sedd1 for one in (raw.dataset, twins)]
    assert len(steps) == 4
    assert [steps["before"][0], steps["after"][-1]] == pytest.approx(ends, rel=0.01)


@pytest.fixture(scope="module")
def trainings():
    return []


@pytest.fixture(scope="module")
def found(cut, store, model, trainings):
    def watched(real, synthetic, *, recipe, store):
        training = train(real, synthetic, recipe=recipe, store=store)
        trainings.append((recipe.recipe, [part.name for part in (*real, *synthetic)], training))
        return training

    textured = cut("textured", "candidate", origin="synthetic", test=5)
    datasets = [
        cut("real", "reference", train=3, val=7),
        cut("other-real", "candidate", origin="real", test=5),
        cut("flat", "training", train=3, val=2),
        textured,
        replace(textured, dataset=replace(textured.dataset, name="town"), family="CARLA"),
        cut("flat", "candidate", name="unstated", test=5),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retraining, "train", watched)
        patch.setattr(validation, "PAPER_UPDATES", 2)
        return validation.validate(datasets, model=model, recipe=Recipe(epochs=1), store=store)


def test_each_camera_is_the_reference_in_turn_for_sedd_and_fid_alike(found):
    gaps = found.evidence.of_recipe("default").gaps
    assert set(gaps.filter(origin="real").select("reference", "dataset").rows()) == {
        ("real", "other-real"),
        ("other-real", "real"),
    }
    assert gaps.filter(origin="own drives")["reference"].to_list() == ["real"]
    orders = {check.recipe: check for check in found.checks if check.name == "order_accuracy"}
    assert all("of 4 pairs" in orders[recipe].detail for recipe in ("default", "fid", "kid"))
    gap = {(row["reference"], row["dataset"]): row["sedd1"] for row in gaps.to_dicts()}
    right = [
        gap[reference, camera] < gap[reference, render]
        for reference, camera in (("real", "other-real"), ("other-real", "real"))
        for render in ("flat", "textured")
    ]
    assert orders["default"].value == np.mean(right)


def test_what_is_left_out_or_was_trained_on_is_named(found):
    assert found.notes[0].startswith("unstated is left out: state its origin")
    assert found.notes[1].endswith("order leaves out: CARLA.")
    marked = found.evidence.gaps.filter("trained_on")
    assert set(marked.filter(recipe="default")["dataset"]) == {"town"}
    # Every frame of the added renderer was trained on, so none is left to score.
    scored = found.evidence.of_recipe("default, with renders").gaps
    unseen = scored.filter(origin="synthetic", trained_on=False).select("reference", "dataset")
    assert unseen.rows() == [("other-real", "textured"), ("real", "flat")]


def test_renderers_are_added_in_turn_and_the_paper_s_recipe_gets_its_updates(found, trainings):
    assert [training[:2] for training in trainings] == [
        ("default", ["other-real", "flat"]),
        ("default", ["real", "textured"]),
        ("paper", ["real", "flat"]),
    ]
    assert len(trainings[-1][2].curves["contrastive"]) == 2
    assert {"default.order_change_by_training", "paper.codec_shift"} <= found.metrics.keys()


def test_the_result_is_written_as_json_tables_and_a_picture(found):
    written = json.loads(json.dumps(found.as_dict(), allow_nan=False))
    assert written.keys() == {"checks", "evidence", "notes"}
    assert written["evidence"].keys() >= {"current", "default", "paper"}
    scores = written["evidence"]["default"]["scores"][1]
    assert (scores["reference"], scores["real"].keys()) == ("real", {"other-real"})
    assert "flat" in scores["left_out"] and "town" not in scores["left_out"]
    ends = [scores["real"]["other-real"]["sedd1"], scores["synthetic"]["flat"]["sedd1"]]
    assert scores["mixtures"]["other-real to flat"][::4] == pytest.approx(ends)
    response = written["evidence"]["default"]["responses"][-3]
    assert (response["dataset"], response["trained_against"]) == ("flat", False)
    assert response["before"] == pytest.approx(ends[1], rel=0.01)
    assert response["after"].keys() == CHANGES.keys() - {"none"}
    assert found.files["validation.png"].startswith(b"\x89PNG")
    assert pl.read_parquet(found.files["changed.parquet"]).equals(found.evidence.changed)


def test_a_lone_reference_gives_a_result_that_says_what_it_lacks(cut, store, model):
    datasets = [cut("real", "reference", val=5)]
    alone = validation.validate(datasets, model=model, recipe=Recipe(), store=store)
    assert alone.metrics == {}
    assert alone.files["validation.png"].startswith(b"\x89PNG")
    assert "needs a dataset with the role training" in alone.notes[-1]
