import io
import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from sedd_ops.gap.gate import judge
from sedd_ops.gap.reference import Reference
from sedd_ops.gap.rule import GateRule
from sedd_ops.gap.score import Gap
from sedd_ops.reports.answers import dataset_answer
from sedd_ops.reports.benchmark_page import benchmark_report
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.heat import crop_shares
from sedd_ops.reports.history import history_chart, recent_scores
from sedd_ops.reports.plots import ranking_svg
from sedd_ops.reports.summary import markdown_summary, text
from sedd_ops.scoring.results import Row
from tests.gap.simulation import embedded, offset, rebuilt, simulated
from tests.reports.samples import (
    PROVENANCE,
    DrawnPictures,
    NoPictures,
    foggy_batch,
    history,
    jpeg,
    own_row,
    row_for,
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
    assert f"the gap is largest for fog: {fog:.2f}" in report["datasets/batch.html"].decode()
    assert figures["like_for_like"]["frames"] == 36
    assert figures["model_version"] == table["model_version"][0] == "model-2"


def test_a_report_is_the_same_bytes_each_time(report):
    assert dataset_report(ROW, BATCH, REFERENCE, PROVENANCE, PICTURES) == report
    inputs = ([ROW], [BATCH], REFERENCE, PROVENANCE, history("batch", ["m"] * 2), PICTURES)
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
    assert len({one["nearest_real"]["frame"] for one in shown}) == 8
    assert min(one["nearest_real"]["distance"] for one in shown) > 0.01


def test_the_heat_map_finds_the_half_of_the_frame_that_holds_the_gap(report):
    cells = np.array(json.loads(report["datasets/batch.json"])["heat"]["cells"], float)
    assert cells[4, :7] == pytest.approx(2 * ROW.gap.sedd1)
    assert cells[4, 9:] == pytest.approx(0, abs=1e-9)
    assert np.isnan(cells[0]).all()


def test_crops_share_a_frames_gap_by_their_part_along_it():
    crops = np.array([[[4.0, 6], [2, -4]]])
    assert crop_shares(crops, np.array([1, 1])) == pytest.approx(np.array([[0.75, 0.25]]))


def gap_of(low, value, high):
    return Gap(50, 5, value, 0.0, (low, high), (0.0, 0.0))


@pytest.mark.parametrize(
    ("gap", "words"),
    [
        (gap_of(0.9, 1.2, 1.5), "is 12 times as far"),
        (gap_of(0.1, 0.3, 0.5), "cannot be told from"),
        (gap_of(0, 0.1, 0.15), "is as close"),
    ],
)
def test_the_headline_claims_only_what_the_interval_supports(gap, words):
    assert words in dataset_answer(Row("batch", "candidate", gap), gap_of(0.05, 0.1, 0.2))[0]


def test_history_joins_only_comparable_scores():
    scores = recent_scores(history("batch", ["model-2", "model-2", "old", "model-2"]), PROVENANCE)
    assert scores["stretch"].to_list() == [0, 0, 1, 2]
    assert scores["current"].to_list() == [True, True, False, True]
    # Scoring the same frames under another model does not move them in time.
    assert scores["frames_at"].dt.day().to_list() == [1, 2, 2, 2]
    strokes = ElementTree.fromstring(history_chart(scores, None).svg).iterfind(".//{*}g/{*}path")
    lines = [path.get("d") for path in strokes if "#0072b2; stroke-width" in path.get("style", "")]
    assert [line.count("L") for line in lines] == [1, 0, 0]
    assert history_chart(scores.head(1), None) is None


def test_rows_without_a_score_come_last_with_nulls_and_their_reason():
    files = benchmark_report([FAILED, ROW], [BATCH], REFERENCE, PROVENANCE, None, NoPictures())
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
    assert b"batch lies 0 from the real footage" in files["datasets/batch.html"]
    empty = benchmark_report([], [], reference, PROVENANCE, None, pictures)
    assert b"No dataset has a score" in empty["index.html"]


def test_two_hundred_datasets_with_heavy_thumbnails_stay_under_ten_megabytes():
    rng = np.random.default_rng(0)
    sets = [simulated(f"batch-{i}", rng, [12], offset(i / 50)) for i in range(200)]
    rows = [Row(one.name, "candidate", ROW.gap) for one in sets]
    past = pl.concat(history(one.name, ["old"] * 5 + ["model-2"] * 5) for one in sets)
    static = DrawnPictures([], thumbnail=jpeg(rng.integers(256, size=(256, 256, 3))))
    page = benchmark_report(rows, sets, REFERENCE, PROVENANCE, past, static)["index.html"]
    assert 300 * len(static.thumbnail) > 10e6 > len(page)
    assert page.count(b'<use href="#shape') == 2000 - 2000 % 201


HOSTILE = [
    '<img src=x onerror="alert(1)">&amp;',
    "a|b `c` *d* _e_ ~~f~~ [g](h) ![i](j) $k$ \\",
    "@team #12 :smile: http://example.invalid www.example.invalid",
    "1. listed",
    "- listed",
    "# heading",
]


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text_in_markdown_and_svg(name):
    (inline,) = MarkdownIt("commonmark").enable("strikethrough").parse(text(name))[1:-1]
    assert {token.type for token in inline.children} == {"text"}
    assert "".join(token.content for token in inline.children).replace("\u200b", "") == name
    assert not any(live in text(name) for live in ("@team", "#12", "://", "www.e"))
    svg = ElementTree.fromstring(ranking_svg([Row(name, "candidate", ROW.gap)], REFERENCE.floor))
    assert any(label.text.startswith(name[:20]) for label in svg.iterfind("{*}text"))


def test_the_summary_leads_with_the_verdict_and_names_the_worst():
    old = rebuilt(BATCH, "old_build", BATCH.embeddings - offset(1))
    verdict = judge(BATCH, REFERENCE, GateRule(), old)
    rows = [ROW, FAILED, Row("a|b\nc", "candidate", ROW.gap)]
    summary = markdown_summary(rows, {"batch": verdict}, REFERENCE.floor, PROVENANCE)
    assert summary.startswith(f"## SEDD gate: fail\n\n{verdict.reason}\n")
    html = MarkdownIt("commonmark").enable("table").render(summary)
    for cell in (verdict.worst_drives[0].name, verdict.worst_frames[0].name, "a|b c"):
        assert f">{cell}</td>" in html
