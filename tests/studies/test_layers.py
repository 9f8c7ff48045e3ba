from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from safetensors.torch import save_file

from sedd_ops.base.errors import SeddError
from sedd_ops.studies.datasets import StudyDataset
from sedd_ops.studies.layers import describe, neighbour_shares
from sedd_ops.style.weights import load_trunk_weights
from tests.datasets.trees import encode, grow, load, picture


def test_neighbours_come_from_other_drives_and_unknown_moments_are_not_twins():
    places = np.array([0, 0.1, 5, 1, 20, 21])
    frames = pl.DataFrame(
        {
            "dataset": list("aaabbb"),
            "drive": list("112123"),
            "twin": ["1/0", None, "2/0", "1/0", "2/0", None],
        }
    )
    shares = neighbour_shares(abs(places[:, None] - places), frames)
    assert shares == {"same_dataset": pytest.approx(2 / 6), "same_scene": pytest.approx(1 / 4)}


@pytest.mark.parametrize(
    ("shares", "verdict"), [([0.9, 0.2], ", as in"), ([0.2, 0.9], "unlike in")]
)
def test_the_sentences_follow_the_figures(shares, verdict):
    table = pl.DataFrame({"layer": ["a", "b"], "same_dataset": shares, "same_scene": None})
    by_dataset, by_scene = describe(table)
    assert verdict in by_dataset
    assert "cannot be measured" in by_scene


def test_a_capped_sample_keeps_twins_together_and_every_layer_finds_them(run, tmp_path):
    trees = {
        "kitti": "training/image_02/{:04}/{:06}.png",
        "$\\vkitti$": "vkitti_1.3.1_rgb/{:04}/clone/{:05}.png",
    }
    datasets = []
    for number, (name, path) in enumerate(trees.items()):
        scenes = {path.format(d, i): picture(f"{d}/{i}") for d in (1, 2) for i in range(8)}
        root = grow(tmp_path / str(number), {k: encode(v + number) for k, v in scenes.items()})
        dataset = load(root, night="keep")
        datasets.append(StudyDataset(replace(dataset, name=name), "candidate"))
    study = run("layers", datasets, max_frames=5)
    assert study.table.rows() == [(f"layer{n}", 0.0, 1.0) for n in (1, 2, 3, 4)]
    assert study.files["layers.png"].startswith(b"\x89PNG")

    save_file(load_trunk_weights(), trunk := tmp_path / "trunk.safetensors")
    with pytest.raises(SeddError, match="whole of ResNet-18"):
        run("layers", datasets, weights=str(trunk))
