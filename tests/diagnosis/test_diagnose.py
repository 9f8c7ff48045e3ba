import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import polars as pl
import pytest
from PIL import Image

import sedd_ops
from pipelines.cli import guidance
from sedd_ops import Source, Workspace
from sedd_ops.base.errors import SeddError
from sedd_ops.demo.photographs import pan, photographs
from sedd_ops.diagnosis.search import diagnose
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.starter.model import starter_model
from tests.footage import save

NAME = "<i>planted"


def copy_changed(source, target, change):
    for file in source.rglob("*.png"):
        save(target / file.relative_to(source), change(np.asarray(Image.open(file))))
    return target


def gamma_twice(pixels):
    return np.rint(255 * (pixels / 255) ** (1 / 2.2))


def through_ffmpeg(pixels, cube):
    graph = av.filter.Graph()
    height, width, _ = pixels.shape
    source = graph.add_buffer(width=width, height=height, format="rgb24", time_base=Fraction(1))
    graph.link_nodes(source, graph.add("lut3d", file=str(cube)), graph.add("buffersink"))
    graph.configure()
    graph.push(av.VideoFrame.from_ndarray(pixels, "rgb24"))
    return graph.pull().to_ndarray(format="rgb24")


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """One camera's `real` and `other-real` drives, each of which passes the same photographs."""
    root = tmp_path_factory.mktemp("camera")
    scenes = [photographs()[name] for name in ("motorcycle-left", "motorcycle-right")]
    for drive in range(24):
        for number, scene in enumerate(scenes):
            (pixels,) = pan(scene, 1, seed=2 * drive + number)
            side = "real" if drive < 12 else "other-real"
            save(root / side / f"drive-{drive}" / f"{drive}{number}.png", pixels)
    return root


@pytest.fixture(scope="module")
def root(footage, tmp_path_factory):
    """A workspace whose candidate is its own camera with the gamma applied twice."""
    root = tmp_path_factory.mktemp("diagnosis")
    workspace = Workspace(root)
    workspace.add("real", footage / "real", role="reference", night="keep")
    workspace.add(NAME, copy_changed(footage / "other-real", root / "planted", gamma_twice))
    return root


@pytest.fixture(scope="module")
def found(root):
    return Workspace(root).diagnose(NAME, lut=root / "fix.cube")


@pytest.fixture(scope="module")
def without_images(footage, tmp_path_factory):
    """Diagnoses a folder as under a frozen reference."""
    model = starter_model(load_trunk_weights())
    store = FeatureStore(tmp_path_factory.mktemp("features"), model.featurizer)
    real = [store.load("real", Source(location=str(footage / "real"), night="keep"))]
    yardstick = Yardstick.from_datasets(fit_to_reference(model, real, store), real, store)

    def run(folder, **options):
        dataset = store.load("build", Source(location=str(folder), night="keep", **options))
        return diagnose(dataset, [], yardstick, store.compute)

    return run


def test_gamma_applied_twice_gets_the_inverse_tone_curve(found):
    assert found.fixes[0].name == "tone_curve"
    assert found.fixes[0].parameters["gamma"] == pytest.approx(2.2, rel=0.3)
    assert "vignetting" not in [fix.name for fix in found.fixes]


def test_only_sure_gains_are_advised_and_no_other_fix_reads_as_an_order(found):
    assert all(fix.gain_interval[0] > 0 for fix in found.fixes)
    assert any(fix.gain_interval[0] <= 0 for fix in found.others)
    page = Path(found.report).read_text().lower()
    for fix, written in zip(found.others, found.as_dict()["not_recommended"], strict=True):
        assert written["advice"].startswith("not advised: ")
        assert fix.setting.advice.lower() not in page


def test_the_lut_gives_the_promised_gain_in_another_library(found, root, footage, tmp_path):
    cube = root / "fix.cube"
    assert cube.read_bytes() == Path(found.report).with_suffix(".cube").read_bytes()
    fixed = copy_changed(root / "planted", tmp_path / "fixed", lambda p: through_ffmpeg(p, cube))
    results = sedd_ops.compare(footage / "real", root / "planted", fixed, night="keep")
    gain = results["planted"].gap.sedd1 - results["fixed"].gap.sedd1
    low, high = found.lut.gain_interval
    assert 0 < low < gain < high
    assert gain == pytest.approx(found.lut.gain, rel=0.25)


def test_the_figures_are_written_with_their_date(found):
    written = json.loads(Path(found.report).with_suffix(".json").read_text())
    assert datetime.now(UTC) - datetime.fromisoformat(written["date"]) < timedelta(hours=1)
    table = pl.read_parquet(Path(found.report).with_suffix(".parquet")).filter("recommended")
    assert table["gain"].to_list() == [fix["gain"] for fix in written["fixes"]]
    assert json.loads(table["parameters"][0]) == written["fixes"][0]["parameters"]


def test_the_page_shows_the_advice_and_its_date(found, page):
    page.goto(f"file://{found.report}")
    assert page.locator("h1").inner_text() == found.sentences[0]
    assert page.locator("img").count() == 4 * len(found.fixes)
    assert f"{found.date:%Y-%m-%d}" in page.locator("time").inner_text()


def test_the_reference_s_own_camera_gets_no_advice(without_images, footage):
    untouched = without_images(footage / "other-real", max_frames=12)
    assert (untouched.fixes, untouched.lut) == ((), None)
    assert untouched.sentences[0] == "No change is advised for build."
    assert "Without the reference's images" in untouched.sentences[-1]


def test_too_few_frames_are_refused(without_images, footage):
    with pytest.raises(SeddError, match="found 7, need at least 8"):
        without_images(footage / "other-real", max_frames=7)


def test_the_command_says_whether_it_wrote_the_lut(found, root, monkeypatch, caplog):
    for result, expected in ((found, "Wrote"), (replace(found, lut=None), "was not written")):
        monkeypatch.setattr(Workspace, "diagnose", lambda *_, result=result, **__: result)
        with caplog.at_level("INFO", "sedd_ops"):
            guidance.diagnose(NAME, root / "fix.cube", root)
        assert expected in caplog.messages[-1]
    with pytest.raises(SeddError, match=r"ends in \.cube"):
        guidance.diagnose(NAME, root / "sedd.toml", root)
