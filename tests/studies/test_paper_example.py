"""examples/paper/sedd.toml, on miniatures of the paper's datasets."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from sedd_ops import Workspace
from tests.datasets.trees import encode, grow, pack, picture

SETTINGS = Path(__file__).parents[2] / "examples/paper/sedd.toml"
LOG = "n015-2018-10-02-10-50-40+0800"
# Frames a drive. Drives 1 and 20 are trained on, 2 and 6 are for validation, 18 is for testing.
KITTI = {1: 3, 20: 2, 2: 3, 6: 2, 18: 5, 3: 1}
CLONES = {1: 1, 20: 1, 2: 1, 6: 1, 18: 2}


def moments(drives):
    return [(drive, index) for drive, frames in drives.items() for index in range(frames)]


def download(data, scratch):
    """Each tree also holds frames that the paper does not use."""
    files = [f"kitti/training/image_02/{d:04}/{i:06}.png" for d, i in moments(KITTI)]
    files += ["kitti/testing/image_02/0001/000000.png"]
    for condition in ("clone", "morning", "overcast", "fog"):
        for d, i in moments(CLONES):
            files += [f"vkitti1/vkitti_1.3.1_rgb/{d:04}/{condition}/{i:05}.png"]
            files += [
                f"vkitti2/Scene{d:02}/{condition}/frames/rgb/Camera_{n}/rgb_{i:05}.jpg"
                for n in (0, 1)
            ]
    for kind in ("leftImg8bit", "rightImg8bit"):
        files += [f"cityscapes/{kind}/train/ulm/ulm_{n:06}_000019_{kind}.png" for n in range(10)]
    for part, camera in (("samples", ""), ("samples", "_LEFT"), ("sweeps", "")):
        name = f"nuscenes/{part}/CAM_FRONT{camera}/{LOG}__CAM_FRONT{camera}"
        files += [f"{name}__{len(part)}{n}.jpg" for n in range(6)]
    for method in ("color-transfer", "cut", "vistas", "cityscapes"):
        files += [f"epe/{method}/images/{n:05}.jpg" for n in range(1, 6)]
    for target, raw in (("kitti", 5), ("cityscapes", 6)):
        for kind, count in (("RGBFrames", raw), ("EnhancedFrames", 5), ("Depth", 1)):
            files += [
                f"carla2real/{target}/ADDataset/{kind}/a4K3b9Qw1x{n}.png" for n in range(count)
            ]
    # Bright, so that none is taken for night.
    grow(data, {file: encode(picture(file) | 128) for file in files})

    scenes = ["Day"] * 5 + ["Night"]
    tables = {
        "sample_data": [
            {"filename": f"samples/CAM_FRONT/{LOG}__CAM_FRONT__7{n}.jpg", "sample_token": f"s{n}"}
            for n in range(6)
        ],
        "sample": [{"token": f"s{n}", "scene_token": scene} for n, scene in enumerate(scenes)],
        "scene": [{"token": s, "name": s, "description": s} for s in ("Day", "Night")],
    }
    grow(data, {f"nuscenes/v1.0-trainval/{k}.json": json.dumps(v) for k, v in tables.items()})

    front = data / "shift/continuous/images/10x/val/front"
    names = [f"{s}/{n:08}_img_front.jpg" for s in ("0000-aaaa", "0001-bbbb") for n in range(5)]
    pack(grow(scratch, names), to=front / "img")
    sun = "video,start_sun_altitude_angle,end_sun_altitude_angle\n0000-aaaa,75,75\n0001-bbbb,-5,-5"
    grow(front, {"seq.csv": sun})


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("paper")
    download(root / "data", tmp_path_factory.mktemp("shift"))
    settings = Path(shutil.copy(SETTINGS, root))
    text = settings.read_text(encoding="utf-8")
    settings.write_text(text.replace('"paper"\n', '"paper"\nepochs = 1\n'), encoding="utf-8")
    return Workspace(root)


@pytest.fixture(scope="module")
def study(workspace):
    return workspace.study("tables")


def test_each_table_has_the_paper_s_datasets_on_the_paper_s_split(study):
    assert set(study.table.select("table", "dataset", "split", "frames").rows()) == {
        ("I", "vkitti1", "val", 6),
        ("I", "vkitti2", "val", 6),
        ("III", "kitti", "test", 5),
        ("III", "vkitti1", "test", 6),
        ("III", "vkitti2", "test", 6),
        # Too small to spare five frames for a test split. Cityscapes has too few altogether.
        ("III", "nuscenes", "all", 5),
        ("III", "shift", "all", 5),
        *(("IV", name, "all", 5) for name in ("color-transfer", "cut", "epe2vistas", "epe")),
        *(("IV", name, "all", 5) for name in ("carla2kitti", "carla2city")),
        ("IV", "carla", "all", 6),
    }
    assert any(s.startswith("Left out") and "cityscapes" in s for s in study.sentences)


def test_the_model_is_the_paper_s_and_trained_on_the_four_train_splits(workspace, study):
    model = workspace.model()
    assert (model.recipe, len(model.trained_on)) == ("paper", 5 + 5 + 6 + 6)


def test_the_study_is_written_beside_the_reports(workspace, study):
    folder = workspace.home.root / "reports/studies/tables"
    assert pl.read_parquet(folder / "tables.parquet").equals(study.table)
    assert json.loads((folder / "tables.json").read_text())["metrics"] == study.metrics
    assert (folder / "tables.png").read_bytes().startswith(b"\x89PNG")
