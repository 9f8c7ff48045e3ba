import numpy as np
import polars as pl
import pytest
import safetensors.torch

from sedd_ops.base.errors import SeddError
from sedd_ops.scoring.yardstick import Yardstick
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.studies.evidence import gather_evidence
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter import build
from sedd_ops.training.starter.files import STARTER_HEAD, STARTER_SOURCES
from sedd_ops.training.starter.model import starter_for, starter_model
from tests.training.stores import load, shared_store


def test_the_starter_is_about_a_megabyte():
    assert STARTER_HEAD.stat().st_size < 1.1e6


def test_it_refuses_another_trunk():
    weights = load_trunk_weights()
    with pytest.raises(SeddError, match="IMAGENET1K_V1"):
        starter_model(weights | {"bn1.bias": weights["bn1.bias"] + 1})


def test_damage_raises_the_gap_of_a_renderer_that_it_never_saw(footage):
    store, renders = shared_store(), load(footage / "textured", 5)
    yardstick = Yardstick.from_datasets(
        starter_for(store.featurizer), [load(footage / "real")], store
    )
    scored = [StudyDataset(renders, "candidate", "synthetic")]
    found = gather_evidence(yardstick, store, scored, recipe="default", trained_families=set())
    assert found.changed.filter(pl.col("after") < 0.95 * pl.col("before"), kind="damage").is_empty()
    for steps in found.changed.filter(kind="ladder").partition_by("change"):
        assert steps["after"][-1] > steps["before"][0]


def test_the_list_matches_the_public_frames(frames):
    build._check_files(frames, sources := pl.read_csv(STARTER_SOURCES))
    assert sources["sha256"].is_unique().all()


def test_a_changed_frame_stops_a_rebuild(tmp_path):
    first = tmp_path / pl.read_csv(STARTER_SOURCES)["file"][0]
    first.parent.mkdir(parents=True)
    first.write_bytes(b"other bytes")
    with pytest.raises(SeddError, match=f"{first.name} is missing or differs"):
        build.build_starter(tmp_path, tmp_path / "head.safetensors")


def test_a_rebuild_writes_a_head_of_the_shipped_form(frames, tmp_path, monkeypatch):
    few = pl.read_csv(STARTER_SOURCES).filter(pl.col("dataset").is_in(["radiate", "carla"]))
    few.group_by("dataset", maintain_order=True).head(2).write_csv(tmp_path / "sources.csv")
    monkeypatch.setattr(build, "STARTER_SOURCES", tmp_path / "sources.csv")
    monkeypatch.setattr(build, "FRAMES_A_DATASET", 4)
    build.build_starter(frames, out := tmp_path / "head.safetensors")
    rebuilt, shipped = (safetensors.torch.load_file(file) for file in (out, STARTER_HEAD))
    assert {n: t.shape for n, t in rebuilt.items()} == {n: t.shape for n, t in shipped.items()}
    assert all(np.isfinite(tensor.numpy()).all() for tensor in rebuilt.values())
