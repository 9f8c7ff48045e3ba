import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.manifold import TSNE, trustworthiness

from sedd_ops.gap.reference import Reference
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.heat import crop_shares
from sedd_ops.reports.style_map import t_sne
from sedd_ops.reports.trends import find_trends, latest_builds, scores_in_time
from sedd_ops.scoring.results import Row
from tests.gap.simulation import embedded, footage, offset
from tests.reports.samples import (
    PROVENANCE,
    DrawnPictures,
    NoPictures,
    foggy_batch,
    history,
    jpeg,
    own_row,
    results_of,
    row_for,
    rows_of,
    small_reference,
)

REFERENCE, BATCH = small_reference(), foggy_batch()
ROW = row_for(BATCH, REFERENCE)
PICTURES = DrawnPictures([BATCH, *REFERENCE.sets])
FAILED = Row("gone", "candidate", None, "failed", ("Its folder is missing.",))


@pytest.fixture(scope="module")
def report():
    return dataset_report(ROW, BATCH, REFERENCE, PROVENANCE, PICTURES)


def test_page_json_and_parquet_hold_the_same_figures(report):
    figures = json.loads(report["datasets/batch.json"])
    table = pl.read_parquet(io.BytesIO(report["datasets/batch.parquet"]))
    fog = np.linalg.norm(BATCH.embeddings[36:].mean(0) - REFERENCE.centre)
    assert figures["sedd1"] == table.filter(by="all")["sedd1"].item() == ROW.gap.sedd1
    assert figures["groups"][0]["sedd1"] == pytest.approx(fog)
    assert table.filter(value="fog")["sedd1"].item() == pytest.approx(fog)
    assert f"the gap is larger for fog ({fog:.2f})" in report["datasets/batch.html"].decode()
    assert figures["like_for_like"]["frames"] == 36
    assert figures["model_version"] == table["model_version"][0] == "model-2"


def test_a_report_is_the_same_bytes_each_time(report):
    assert dataset_report(ROW, BATCH, REFERENCE, PROVENANCE, PICTURES) == report
    past = history("batch", [1, 2, 3])
    inputs = (results_of(*rows_of(past)), [BATCH], REFERENCE, past, PICTURES)
    assert benchmark_report(*inputs) == benchmark_report(*inputs)


def test_the_least_real_frame_stands_beside_its_nearest_real_one(report):
    first = json.loads(report["datasets/batch.json"])["least_real"][0]
    (fleet,) = REFERENCE.sets
    worst = np.linalg.norm(BATCH.embeddings - REFERENCE.centre, axis=1).argmax()
    closest = np.linalg.norm(fleet.embeddings - BATCH.embeddings[worst], axis=1).argmin()
    assert first["frame"] == BATCH.frames["frame"][int(worst)]
    assert first["nearest_real"]["frame"] == fleet.frames["frame"][int(closest)]


def test_a_reference_frame_is_not_its_own_nearest():
    files = dataset_report(own_row(REFERENCE), REFERENCE.sets[0], REFERENCE, PROVENANCE, PICTURES)
    shown = json.loads(files["datasets/fleet.json"])["least_real"]
    assert len({one["nearest_real"]["frame"] for one in shown}) == 6
    assert min(one["nearest_real"]["distance"] for one in shown) > 0.01


def test_the_heat_map_finds_the_half_of_the_frame_that_holds_the_gap(report):
    cells = np.array(json.loads(report["datasets/batch.json"])["heat"]["cells"], float)
    assert cells[4, :7] == pytest.approx(2 * ROW.gap.sedd1)
    assert cells[4, 9:] == pytest.approx(0, abs=1e-9)
    assert np.isnan(cells[0]).all()


def test_crops_share_a_frames_gap_by_their_part_along_it():
    crops = np.array([[[4.0, 6], [2, -4]]])
    assert crop_shares(crops, np.array([1, 1])) == pytest.approx(np.array([[0.75, 0.25]]))


def trend_of(past):
    (trend,) = find_trends(latest_builds(rows_of(past)), scores_in_time(past, PROVENANCE), None)
    return trend


@pytest.mark.parametrize("width", [0.01, 0.3])
def test_a_step_is_pointed_out_and_noise_is_not(width):
    noise = np.random.default_rng(0).normal(0, 0.004, 200)
    assert not trend_of(history("town", 0.8 + noise, width=width)).steps
    (step,) = trend_of(
        history("town", 0.8 + noise + 0.2 * (np.arange(200) >= 130), width=width)
    ).steps
    assert "stepped up at town-130 on 2026-07-09" in step.sentence


def test_a_trend_joins_only_comparable_scores_and_draws_each_build_once():
    retired_and_kept = history("town", [2.0, 2.0, 2.0, 2.0], model="old")
    trend = trend_of(pl.concat([retired_and_kept, history("town", [1.0, 1.0, 1.0], first=2)]))
    assert [point.value for point in trend.points] == [2, 2, 1, 1, 1]
    assert [(current, len(line.split())) for current, line, _ in trend.stretches] == [
        (False, 2),
        (True, 3),
    ]
    assert trend.latest.name == "town-4"
    assert not trend.steps


def test_the_map_keeps_neighbours_as_well_as_scikit_learns():
    points, _ = footage(np.random.default_rng(0), [10] * 20)
    points[:70] += offset(3)
    theirs = TSNE(perplexity=20, max_iter=300, random_state=0).fit_transform(points)
    assert trustworthiness(points, t_sne(points)) > trustworthiness(points, theirs) - 0.02


def test_what_was_left_out_adds_up_to_the_tables_count():
    row = replace(ROW, account=replace(ROW.account, kept=50))
    page = dataset_report(row, BATCH, REFERENCE, PROVENANCE, PICTURES)["datasets/batch.html"]
    for line in (
        b"<td>48</td><td>scored",
        b"<td>2</td><td>also in the reference",
        b"<td>3</td><td>taken at night<small>such as dusk/1.png",
        b"<td>53</td><td>found in all",
    ):
        assert line in page


@pytest.mark.parametrize(("series", "advice"), [(None, b"--night keep"), ("s", b'night = "keep"')])
def test_advice_names_a_flag_in_compare_and_a_setting_in_a_workspace(series, advice):
    pictures = DrawnPictures([BATCH, *REFERENCE.sets], night=["dusk/1.png"])
    files = dataset_report(replace(ROW, series=series), BATCH, REFERENCE, PROVENANCE, pictures)
    assert files["datasets/batch.html"].count(b"<code>") == 1
    assert advice in files["datasets/batch.html"]


def test_the_parts_the_models_notice_and_the_diagnosis_are_shown(report):
    row = replace(ROW, gap=replace(ROW.gap, parts={"rendering": 0.2, "camera": 3.14, "damage": 0}))
    noticed = replace(PROVENANCE, notice="Not for sale.")
    files = dataset_report(row, BATCH, REFERENCE, noticed, PICTURES, has_diagnosis=True)
    for shown in (b"camera <b>3.14", b"is the camera", b"Not for sale.", b"diagnoses/batch.html"):
        assert shown in files["datasets/batch.html"]
        assert shown not in report["datasets/batch.html"]
    assert pl.read_parquet(files["datasets/batch.parquet"])["camera"][0] == 3.14


def test_rows_without_a_score_come_last_with_nulls_and_their_reason():
    files = benchmark_report(results_of(FAILED, ROW), [BATCH], REFERENCE, None, NoPictures())
    table = pl.read_parquet(io.BytesIO(files["benchmark.parquet"]))
    assert table.select("dataset", "sedd1").rows() == [("batch", ROW.gap.sedd1), ("gone", None)]
    own = dataset_report(FAILED, None, REFERENCE, PROVENANCE, NoPictures())["datasets/gone.html"]
    assert b"Its folder is missing." in own
    assert b"Its folder is missing." in files["index.html"]


def test_identical_frames_and_a_tiny_reference_still_give_a_page():
    reference = Reference([embedded("fleet", np.ones((5, 64)))], 1.0)
    batch = embedded("batch", np.ones((5, 64)))
    pictures = DrawnPictures([batch, *reference.sets])
    files = dataset_report(row_for(batch, reference), batch, reference, PROVENANCE, pictures)
    assert b"batch lies 0 from your footage" in files["datasets/batch.html"]
    empty = benchmark_report(results_of(), [], reference, None, pictures)
    assert b"No dataset has a score" in empty["index.html"]


def test_heavy_pictures_and_a_thousand_builds_stay_under_ten_megabytes():
    noise = jpeg(np.random.default_rng(0).integers(256, size=(900, 900, 3)))
    static = DrawnPictures([BATCH, *REFERENCE.sets], picture=noise)
    past = pl.concat(history(f"town{letter}", np.linspace(1, 2, 200)) for letter in "abcde")
    index = benchmark_report(results_of(*rows_of(past)), [BATCH], REFERENCE, past, static)
    own = dataset_report(ROW, BATCH, REFERENCE, PROVENANCE, static)
    assert 30 * len(noise) > 10e6 > max(len(index["index.html"]), len(own["datasets/batch.html"]))
