"""What release 0.1.0 stored opens whole, with the same scores."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from sedd_ops import Workspace, compare
from tests.footage import append_settings
from tests.stored import embeddings_of, history_of

FIGURES = ("frames", "drives", "sedd1", "sedd1_interval", "sedd2")


@pytest.fixture
def root(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("0.1.0.tar.xz"), tmp_path, filter="data")
    return tmp_path


def stored(root, path):
    return json.loads((root / path).read_text())


def assert_same_rows(found, expected):
    assert [(r["name"], r["status"]) for r in found] == [(r["name"], r["status"]) for r in expected]
    for row, before in zip(found, expected, strict=True):
        for figure in FIGURES:
            same = before[figure] and pytest.approx(before[figure], rel=0.01, abs=2e-3)
            assert row[figure] == same, row["name"]


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path)}
    if isinstance(value, dict):
        return {path} | {p for key, item in value.items() for p in key_paths(item, f"{path}/{key}")}
    return {path}


def test_a_pinned_workspace_keeps_its_scores_history_gate_and_report_keys(root):
    reports = sorted(path.relative_to(root) for path in root.glob("reports/*/*.json"))
    reports = [Path("reports/benchmark.json"), *(p for p in reports if p.parent.name == "datasets")]
    keys = {path: key_paths(stored(root, path)) for path in reports}
    schemas = {
        path: pl.read_parquet_schema(root / path.with_suffix(".parquet")) for path in reports
    }
    workspace, expected = Workspace(root), stored(root, "printed/refresh.json")
    history, embeddings = history_of(workspace), embeddings_of(workspace)
    append_settings(workspace, f"[model]\nversion = {expected['model_version']}")

    results = workspace.refresh().as_dict()
    assert_same_rows(results["datasets"], expected["datasets"])
    assert results["reference_version"] == expected["reference_version"]
    assert key_paths(expected) <= key_paths(results)
    assert history_of(workspace).head(len(history)).select(history.columns).equals(history)
    assert embeddings_of(workspace).select(embeddings.columns).equals(embeddings)
    for path in reports:
        assert keys[path] <= key_paths(stored(root, path)), path
        schema = pl.read_parquet_schema(root / path.with_suffix(".parquet"))
        assert schemas[path].items() <= schema.items(), path
    verdict, before = workspace.gate("build-2").as_dict(), stored(root, "printed/gate.json")
    assert verdict["sedd1"] == pytest.approx(before["sedd1"], rel=1e-6)
    assert key_paths(before) <= key_paths(verdict)


def test_a_workspace_that_follows_the_current_model_moves_on_with_its_expired_batch(root):
    workspace, before = Workspace(root), stored(root, "printed/refresh.json")
    history = history_of(workspace)
    settings = root / "sedd.toml"
    settings.write_text(settings.read_text().replace('start = "scratch"', ""))  # to be quick
    assert workspace.refresh("Build 1").model_version == before["model_version"]
    results = workspace.refresh()
    assert results.model_version != before["model_version"]
    assert (results["expired"].status, results["expired"].gap.frames) == ("expired", 10)
    assert history_of(workspace).head(len(history)).select(history.columns).equals(history)
    assert "choose the limit again" in results["build-2"].verdict.reason
    workspace.clean()
    workspace.add("fleet", root / "frames/fleet", max_frames=24)
    assert workspace.refresh()["expired"].gap.frames == 10


def test_a_frozen_file_keeps_its_scores(root):
    expected = stored(root, "printed/compare.json")
    found = compare(root / "real.sedd", root / "inbox/build-2", against=root / "frames/build-1")
    assert_same_rows(found.as_dict()["datasets"], expected["datasets"])
    assert found.provenance.reference_version == expected["reference_version"]
    assert key_paths(expected) <= key_paths(found.as_dict())
