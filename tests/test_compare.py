"""`compare` with its files and pages, on real parts."""

import base64
import json
import re
import shutil
import threading

import cv2
import numpy as np
import polars as pl
import pytest
import torch
from PIL import Image

from sedd_ops import SeddError, Source, compare, comparison
from sedd_ops.base.files import user_cache
from sedd_ops.reports import originals
from sedd_ops.reports.dataset_page import dataset_report
from sedd_ops.reports.pictures import CachedPictures
from sedd_ops.scoring.inputs import Inputs
from sedd_ops.scoring.pyfunc import FrameEmbedder
from sedd_ops.style.compute import Compute
from sedd_ops.style.store import FeatureStore
from tests.footage import save


def inputs_of(real, candidate):
    sources = [Source(location=real, night="keep")], [Source(location=candidate)]
    return Inputs(*sources, model=None, weights=None, compute=Compute())


@pytest.fixture(scope="module")
def planted(footage, tmp_path_factory):
    """A report on renders whose lower left is blocky, against the same scenes without that."""
    root = tmp_path_factory.mktemp("planted")
    for file in sorted((footage / "textured").rglob("*.png")):
        pixels = np.array(Image.open(file))
        corner = pixels[len(pixels) // 2 :, : pixels.shape[1] // 2]
        blocks = cv2.resize(corner[::6, ::6], corner.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        corner[:] = blocks // 32 * 32
        save(root / "blocky" / file.relative_to(footage / "textured"), pixels)
    names = [str(path.relative_to(root / "blocky")) for path in root.rglob("*.png")]
    pl.DataFrame({"frame": names, "sun": "low"}).write_csv(root / "sun.csv")
    blocky = Source(location=root / "blocky", attributes=str(root / "sun.csv"))
    against = footage / "textured"
    return root, compare(footage / "real", blocky, against=against, night="keep", out=root / "out")


def test_a_planted_fault_lights_up_its_region_and_is_shown_pixel_for_pixel(planted):
    root, _ = planted
    shown = json.loads((root / "out/datasets/blocky.json").read_text())["least_real"]
    for frame in shown:
        gaps = np.array(frame["map"])
        row, column = np.divide(np.unravel_index(gaps.argmax(), gaps.shape), gaps.shape)
        assert row > 0.3
        assert column < 0.5
        assert all("/real/" in patch["real"] for patch in frame["patches"])

    page = (root / "out/datasets/blocky.html").read_text()
    encoded = re.search(r'class="frame patch".*?base64,([^"]+)', page)[1]
    patch = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)
    whole = cv2.imread(shown[0]["location"])
    top, left, bottom, right = np.rint(
        np.multiply(shown[0]["patches"][0]["box"], whole.shape[:2] * 2)
    )
    assert np.array_equal(patch, whole[int(top) : int(bottom), int(left) : int(right)])


def test_a_gate_that_does_not_pass_shows_the_pair_of_frames(planted):
    root, results = planted
    index, first = (root / "out/index.html").read_text(), results.verdicts[0].differences[0]
    assert results.exit_code
    assert f"{root}/blocky/{first.frame}" in index
    assert f"/textured/{first.baseline_frame}" in index


def test_embeddings_carry_attributes_give_the_score_and_equal_mlflows(planted, footage):
    root, results = planted
    table = pl.read_parquet(root / "out/embeddings.parquet")
    real, own = (table.filter(dataset=name) for name in ("real", "blocky"))
    offset = own["embedding"].to_numpy().mean(0) - real["embedding"].to_numpy().mean(0)
    assert np.linalg.norm(offset) == pytest.approx(results["blocky"].gap.sedd1, rel=1e-4)
    assert own["attr.sun"].to_list() == ["low"] * 12

    embedder = FrameEmbedder(inputs_of(footage / "real", root / "blocky").yardstick.model)
    some = own[[7, 2, 7]]
    found = embedder.predict([root / "blocky" / frame for frame in some["frame"]])
    np.testing.assert_allclose(found, some["embedding"].to_numpy(), atol=2e-3)
    with pytest.raises(SeddError, match=r"gone\.png cannot be embedded"):
        embedder.predict([root / "blocky" / some["frame"][0], root / "blocky/gone.png"])


def test_a_page_shows_less_when_files_hang_or_expire_or_the_cache_is_gone(
    footage, tmp_path, monkeypatch
):
    inputs = inputs_of(footage / "real", shutil.copytree(footage / "flat", tmp_path / "flat"))
    yardstick, (dataset,) = inputs.yardstick, inputs.others()
    embedded = yardstick.embed(dataset, inputs.store)
    row = yardstick.score(dataset, embedded, "candidate")
    provenance = comparison._provenance(yardstick, {})
    shutil.rmtree(user_cache() / "v1/shown", ignore_errors=True)

    def maps_and_pictures(store=inputs.store):
        pictures = CachedPictures(store, yardstick.model, {"flat": dataset}.get)
        files = dataset_report(row, embedded, yardstick.reference, provenance, pictures)
        assert f"{tmp_path}/flat".encode() in files["datasets/flat.html"]
        page = files["datasets/flat.html"]
        return page.count(b'class="overlay"'), b"data:image/jpeg" in page

    with monkeypatch.context() as patch:
        asked, released = [], threading.Event()
        patch.setattr(originals, "PATIENCE_SECONDS", 0.2)
        patch.setattr(originals, "read_at", lambda *_: asked.append(1) or released.wait())
        assert maps_and_pictures() == (0, True)
        assert len(asked) == 1
        released.set()
    (tmp_path / "flat").rename(tmp_path / "away")
    assert maps_and_pictures() == (0, True)
    assert maps_and_pictures(FeatureStore(tmp_path / "empty", yardstick.model.featurizer)) == (
        0,
        False,
    )
    (tmp_path / "away").rename(tmp_path / "flat")
    assert maps_and_pictures() == (6, True)
    shutil.rmtree(tmp_path / "flat")
    assert maps_and_pictures() == (6, True)


def test_an_all_black_build_fails_for_that_and_gets_no_advice_on_night(footage, tmp_path):
    for number in range(8):
        save(tmp_path / f"black/{number}.png", np.zeros((120, 200 + number, 3)))
    compare(footage / "real", tmp_path / "black", max=5, out=tmp_path / "out")
    for name in ("index.html", "datasets/black.html"):
        page = (tmp_path / "out" / name).read_text()
        assert re.search(r"<h1>black fails the gate.</h1>\s*<p[^>]*>[^<]*(blank|black)", page)
        assert not re.search(r"night = |--night", page)


@pytest.mark.parametrize("fault", ["missing", "own baseline", "unwritable summary"])
def test_an_error_leaves_no_earlier_pass(planted, footage, tmp_path, fault):
    root, _ = planted
    out = shutil.copytree(root / "out", tmp_path / "out")
    summary = shutil.copy(out / "summary.md", tmp_path / "summary.md")
    (tmp_path / "link").symlink_to(footage / "textured")
    (out / "mine.txt").write_text("kept")
    options = {
        "missing": {"against": tmp_path / "missing", "summary": summary},
        "own baseline": {"against": tmp_path / "link", "summary": summary},
        "unwritable summary": {"max": 9, "summary": out / "mine.txt/summary.md"},
    }[fault]
    with pytest.raises((SeddError, OSError), match=fault.split()[-1] + "|exists"):
        compare(footage / "real", footage / "textured", night="keep", out=out, **options)
    left = {path.name for path in out.rglob("*") if path.is_file()}
    assert left == {"mine.txt"}
    assert summary.exists() == (fault == "unwritable summary")


def test_a_list_of_paths_is_a_location(footage):
    real, flat = (sorted((footage / name).rglob("*.png")) for name in ("real", "flat"))
    listed = compare(real, flat, night="keep")
    whole = compare(footage / "real", footage / "flat", night="keep")
    assert listed.rows[0].gap.sedd1 == pytest.approx(whole.rows[0].gap.sedd1)
    with pytest.raises(SeddError, match="its own baseline"):
        compare(real, flat, against=flat[::-1])


def test_tensors_and_loaders_are_sent_to_the_metric(footage):
    images = torch.rand(6, 3, 100, 100)
    for other in (images, [images], images.numpy(), torch.utils.data.DataLoader(images)):
        for arguments in ((footage / "real", other), (other, footage / "flat")):
            with pytest.raises(SeddError, match="SeddMetric"):
                compare(*arguments)
