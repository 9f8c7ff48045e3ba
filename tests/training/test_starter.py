import shutil
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import av
import polars as pl
import pytest
import safetensors.torch

from sedd_ops.base.errors import SeddError
from sedd_ops.demo.renderer import HEIGHT, WIDTH, render
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.studies.evidence import gather_evidence
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.starter import STARTER_HEAD, STARTER_SOURCES, build, sources
from sedd_ops.training.starter.model import starter_for, starter_model
from tests.footage import FLAT
from tests.training.stores import load, shared_store


def test_the_starter_is_about_seven_megabytes():
    assert STARTER_HEAD.stat().st_size < 7.5e6


def test_it_refuses_another_trunk():
    weights = load_trunk_weights()
    with pytest.raises(SeddError, match="IMAGENET1K_V1"):
        starter_model(weights | {"bn1.bias": weights["bn1.bias"] + 1})


def test_damage_raises_the_gap_of_a_renderer_that_it_never_saw(footage):
    store, renders = shared_store(), load(footage / "textured", 5)
    real = [load(footage / "real")]
    model = fit_to_reference(starter_for(store.featurizer), real, store)
    yardstick = Yardstick.from_datasets(model, real, store)
    scored = [StudyDataset(renders, "candidate", "synthetic")]
    found = gather_evidence(yardstick, store, scored, recipe="default", trained_families=set())
    assert found.changed.filter(pl.col("after") < 0.95 * pl.col("before"), kind="damage").is_empty()
    for steps in found.changed.filter(kind="ladder").partition_by("change"):
        assert steps["after"][-1] > steps["before"][0]


@pytest.mark.parametrize("renderer", ["synthia", "vkitti2/fog"])
def test_no_fault_and_no_smaller_size_passes_for_realism_in_unseen_renders(frames, renderer):
    store, real = shared_store(), [load(frames / "real/kitti")]
    model = fit_to_reference(starter_for(store.featurizer), real, store)
    yardstick = Yardstick.from_datasets(model, real, store)
    scored = [StudyDataset(load(frames / "synthetic" / renderer, 12), "candidate", "synthetic")]
    found = gather_evidence(yardstick, store, scored, recipe="default", trained_families=set())
    left = found.changed.group_by("kind").agg((pl.col("after") / pl.col("before")).min())
    least = dict(left.rows())
    assert least["damage"] > 0.95
    assert least["damage when broken"] > 0.93
    assert min(least["size"], least["blur"], least["codec"]) > 0.82


@pytest.fixture
def published(footage, tmp_path, monkeypatch):
    """A local server in GitHub's place, and a short list of its photographs and of one video."""
    root = tmp_path / "server"
    (repository := root / "owner/name/c0ffee").mkdir(parents=True)
    rows = []
    for path in sorted((footage / "real").rglob("*.png"))[::15]:
        shutil.copy(path, repository / f"a {path.name}")
        rows.append((f"a {path.name}", None, "photos", "real"))
    with av.open(repository / "clip.mp4", "w") as video:
        stream = video.add_stream("libx264", width=WIDTH, height=HEIGHT)
        for step in range(3):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(render(0, step, FLAT), "rgb24")))
        video.mux(stream.encode(None))
    rows += [("clip.mp4", number, "clip", "synthetic") for number in (0, 2)]
    table = pl.DataFrame(rows, ["file", "video_frame", "dataset", "origin"], orient="row")
    digests = [sha256((repository / file).read_bytes()).hexdigest() for file in table["file"]]
    table.with_columns(
        family="dataset",
        github_repository=pl.lit("owner/name"),
        commit=pl.lit("c0ffee"),
        path_there="file",
        sha256=pl.Series(digests),
    ).write_csv(tmp_path / "sources.csv")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        Thread(target=server.serve_forever, args=(0.02,)).start()
        monkeypatch.setattr(sources, "GITHUB_FILES", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(build, "STARTER_SOURCES", tmp_path / "sources.csv")
        monkeypatch.setattr(build, "_MOST_DRAWS", 1)
        yield repository
        server.shutdown()


def test_a_rebuild_downloads_its_sources_and_writes_the_shipped_form(published, tmp_path):
    build.build_starter(tmp_path / "frames", out := tmp_path / "head.safetensors")
    assert (tmp_path / "frames/clip.mp4").read_bytes() == (published / "clip.mp4").read_bytes()
    rebuilt, shipped = (safetensors.torch.load_file(file) for file in (out, STARTER_HEAD))
    assert {n: t.shape for n, t in rebuilt.items()} == {n: t.shape for n, t in shipped.items()}
    assert all(tensor.isfinite().all() for tensor in rebuilt.values())


def test_a_changed_or_lost_source_stops_a_rebuild(published, tmp_path):
    (published / "clip.mp4").write_bytes(b"other bytes")
    with pytest.raises(SeddError, match=r"clip\.mp4 differs from the starter's list"):
        build.build_starter(tmp_path / "frames", tmp_path / "head.safetensors")
    assert not (tmp_path / "frames/clip.mp4").exists()
    (published / "clip.mp4").unlink()
    with pytest.raises(SeddError, match=r"clip\.mp4 cannot be downloaded"):
        build.build_starter(tmp_path / "frames", tmp_path / "head.safetensors")


def test_the_notice_credits_every_source():
    notice = STARTER_HEAD.with_name("NOTICE.md").read_text(encoding="utf-8")
    repositories = pl.read_csv(STARTER_SOURCES, infer_schema=False)["github_repository"].unique()
    assert [name for name in repositories if name not in notice] == []
