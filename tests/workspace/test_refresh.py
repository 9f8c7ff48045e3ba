import json
import shutil

import numpy as np
import polars as pl
import pytest

from sedd_ops import SeddError, Workspace, compare
from sedd_ops.style.model import StyleModel
from tests.footage import (
    FLAT,
    append_settings,
    assert_same_scores,
    save,
    scores,
    write_photographs,
    write_renders,
)
from tests.stored import embeddings_of, mlflow_of


def centre(table):
    return table["embedding"].to_numpy().astype(float).mean(axis=0)


def test_sedd1_follows_from_the_published_embeddings(workspace, footage):
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    results, table = workspace.refresh(), embeddings_of(workspace)
    assert table.schema["embedding"] == pl.Array(pl.Float32, 64)
    assert table["model_version"].unique().to_list() == [results.model_version]
    real = np.mean([centre(table.filter(dataset=name)) for name in ("real", "other-real")], axis=0)
    expected = np.linalg.norm(centre(table.filter(dataset="flat")) - real)
    assert results["flat"].gap.sedd1 == pytest.approx(expected, rel=1e-6)


def test_a_second_refresh_decodes_nothing_and_rewrites_no_page(workspace):
    reports = workspace.home.root / "reports"
    before = {path: path.stat().st_ino for path in reports.rglob("*.*")}
    results = workspace.refresh()
    assert (results.decoded_frames, results.model_version) == (0, "1")
    assert {path: path.stat().st_ino for path in reports.rglob("*.*")} == before


def test_deleted_outputs_are_written_again(workspace):
    for folder in ("reports", "embeddings"):
        shutil.rmtree(workspace.home.root / folder)
    assert workspace.refresh().decoded_frames == 0
    assert len(embeddings_of(workspace)) == 42
    assert (workspace.home.root / "reports/datasets/flat.html").exists()


def test_the_life_of_a_trained_model(workspace, tmp_path):
    starter = scores(workspace.refresh())
    renders = write_renders(tmp_path / "renders", routes=range(10, 20))
    workspace.add("renders", renders, role="training")
    assert workspace.refresh("renders").model_version == "1", "a named refresh does not train"

    trained = workspace.refresh()
    table = embeddings_of(workspace)
    assert (trained.model_version, *table["model_version"].unique()) == ("2", "2")
    assert not table.filter(role="candidate")["trained_on"].any()
    held_out = table.filter(~pl.col("trained_on"))
    assert held_out.filter(dataset="renders")["split"].ne("train").all()
    assert trained["renders"].gap.frames == len(held_out.filter(dataset="renders")) < 20
    gap = centre(held_out.filter(dataset="renders")) - centre(held_out.filter(dataset="real"))
    assert trained["renders"].gap.sedd1 == pytest.approx(np.linalg.norm(gap), rel=1e-6)

    client = mlflow_of(workspace)
    version = client.get_model_version_by_alias("sedd-style", "current")
    run = client.get_run(version.run_id)
    assert {"recipe", "data.renders", "data.real"} <= run.data.params.keys()
    file = client.download_artifacts(version.run_id, "model/model.safetensors", str(tmp_path))
    assert StyleModel.from_bytes((tmp_path / file).read_bytes()).id == workspace.model().id

    renders.rename(tmp_path / "unmounted")
    outage = workspace.refresh()
    assert (outage.model_version, outage["renders"].status) == ("2", "failed")
    (tmp_path / "unmounted").rename(renders)
    next(workspace.home.state.glob("model-*.json")).unlink()
    assert_same_scores(again := workspace.refresh(), scores(trained))
    assert (again.model_version, again.decoded_frames) == ("2", 0)

    append_settings(workspace, "[model]\nversion = 1")
    pinned = workspace.refresh()
    assert pinned.model_version == "1"
    assert scores(pinned)["flat"] == pytest.approx(starter["flat"], abs=1e-5)
    history = pl.read_parquet(workspace.home.root / "reports/history.parquet")
    assert history.filter(dataset="flat")["model_version"].to_list() == ["1", "2", "1"]


def test_each_training_frame_is_decoded_once_and_a_tiny_set_trains_whole(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    real = write_photographs(tmp_path / "real", frames=2, seed=0)
    workspace.add("real", real, role="reference", night="keep")
    workspace.add("tiny", write_renders(tmp_path / "tiny", routes=[0], steps=7), role="training")
    results = workspace.refresh()
    assert results.decoded_frames == 12 + 7
    assert (results["tiny"].status, results["tiny"].gap) == ("unscored", None)
    assert "too small to hold out 5" in results["tiny"].notes[0]
    assert embeddings_of(workspace).filter(dataset="tiny")["trained_on"].all()


def test_a_dataset_that_goes_bad_has_no_score_and_holds_up_no_other(workspace, tmp_path):
    workspace.add("batch", batch := write_renders(tmp_path / "batch"))
    assert workspace.refresh()["batch"].gap
    for path in batch.rglob("*.png"):
        path.write_bytes(path.read_bytes()[:100])
    results = workspace.refresh()
    assert (results["batch"].status, results["batch"].gap) == ("failed", None)
    assert "unreadable" in results["batch"].notes[0]
    assert results["flat"].gap
    assert "batch" not in embeddings_of(workspace)["dataset"]


def test_new_real_footage_rescores_every_row(workspace, footage):
    before = workspace.refresh()
    workspace.add("other-real", footage / "other-real", role="reference", night="keep")
    after = workspace.refresh("other-real")
    assert after.provenance.reference_version != before.provenance.reference_version
    assert after["flat"].gap.sedd1 != before["flat"].gap.sedd1
    page = json.loads((workspace.home.root / "reports/datasets/flat.json").read_text())
    assert page["reference_version"] == after.provenance.reference_version


def test_a_missing_reference_stops_the_refresh_and_keeps_the_benchmark(workspace, tmp_path):
    real = write_photographs(tmp_path / "real", frames=1, seed=7)
    workspace.add("gone", real, role="reference")
    shutil.rmtree(real)
    page = (workspace.home.root / "reports/index.html").read_bytes()
    with pytest.raises(SeddError, match=r"gone: .* does not exist"):
        workspace.refresh()
    assert (workspace.home.root / "reports/index.html").read_bytes() == page


def test_frames_copied_from_the_reference_do_not_flatter_a_candidate(workspace, footage, tmp_path):
    padded = write_renders(tmp_path / "padded", FLAT)
    shutil.copytree(footage / "real", padded / "borrowed")
    workspace.add("padded", padded, night="keep")
    results = workspace.refresh("padded")
    assert results["padded"].gap.sedd1 == pytest.approx(results["flat"].gap.sedd1)


def test_removing_and_cleaning_free_a_datasets_space_only(workspace, tmp_path):
    expected = scores(workspace.refresh())
    save((batch := write_renders(tmp_path / "batch")) / "night.png", np.zeros((99, 99, 3)))
    workspace.add("batch", batch)
    workspace.refresh("batch")
    workspace.remove("batch")
    assert "batch" not in embeddings_of(workspace)["dataset"]
    assert not list((workspace.home.root / "reports/datasets").glob("batch*"))
    assert workspace.clean() > 12 * 2080 * 2
    assert workspace.clean() == 0
    shutil.rmtree(workspace.home.state / "datasets")
    assert_same_scores(results := workspace.refresh(), expected)
    assert results.decoded_frames == 0


def test_the_same_model_and_footage_have_one_version_wherever_they_are_used(workspace, footage):
    results = compare(footage / "real", footage / "flat", night="keep")
    assert results.provenance.reference_version == workspace.refresh().provenance.reference_version


def test_a_damaged_embeddings_file_is_not_carried_into_the_next(workspace, footage):
    before, file = embeddings_of(workspace), workspace.home.root / "embeddings/embeddings.parquet"
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content)
    workspace.add("textured", footage / "textured")
    workspace.refresh()
    assert embeddings_of(workspace).head(len(before)).equals(before)
