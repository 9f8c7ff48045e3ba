import numpy as np
import pytest
import torch
from pydantic import ValidationError

from sedd_ops.base.errors import SeddError
from sedd_ops.training.losses import contrastive_loss, ranking_loss
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.model import starter_for
from sedd_ops.training.train import train
from tests.training.stores import load, shared_store


def gaps(model, reference, datasets):
    centre, *others = (shared_store().embed(d, model).mean(0) for d in (reference, *datasets))
    return np.linalg.norm(np.array(others) - centre, axis=1)


def test_the_contrastive_loss_matches_a_double_loop():
    points = np.random.default_rng(0).normal(size=(6, 3))
    labels = np.array([0, 0, 0, 0, 2, 2])
    kernel = np.exp(-np.square(points[:, None] - points).sum(-1) / 0.7) - np.eye(6)
    expected = [
        np.mean(
            [-np.log(row[j] / row.sum()) for j in range(6) if j != i and labels[j] == labels[i]]
        )
        for i, row in enumerate(kernel)
    ]
    found = contrastive_loss(torch.tensor(points), torch.tensor(labels), 0.7)
    assert found == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("damaged", "worse", "is_punished"),
    [(1.2, 1.6, False), (3.0, 9.0, False), (0.9, 1.6, True), (2.0, 1.8, True)],
)
def test_ranking_punishes_only_damage_that_does_not_raise_a_crop(damaged, worse, is_punished):
    unreality = torch.tensor([1, 1, 1, 1, damaged, worse]).view(1, 6, 1)
    assert bool(ranking_loss(unreality, torch.tensor([0.1, 0.5]).view(1, 2, 1))) == is_punished


def test_from_scratch_it_learns_repeatably_and_renderers_lie_about_1_away(footage):
    real, flat = load(footage / "real", 12), load(footage / "flat", 6)
    recipe, state = Recipe(start="scratch", epochs=30), torch.get_rng_state()
    first, second = (train([real], [flat], recipe=recipe, store=shared_store()) for _ in range(2))
    assert first.model.id == second.model.id
    assert torch.equal(state, torch.get_rng_state())
    assert first.model.trained_on == {*real.frames["checksum"], *flat.frames["checksum"]}
    assert first.curves["loss"][-1] < first.curves["loss"][0]
    photos, renders = gaps(first.model, real, [load(footage / n) for n in ("other-real", "flat")])
    assert photos < renders / 2
    assert 0.6 < renders < 1.5
    assert 0.5 < first.model.bandwidth / renders < 2


def test_one_real_and_one_synthetic_dataset_do_not_spoil_the_starter(frames):
    kitti, carla = load(frames / "real/kitti", 10), load(frames / "synthetic/carla", 10)
    real = [load(frames / "real" / name, 8) for name in ("nuscenes", "driveai", "udacity")]
    renders = [load(frames / "synthetic" / name, 8) for name in ("synthia", "vkitti2")]
    starter = starter_for(shared_store().featurizer)
    tuned = train([kitti], [carla], recipe=Recipe(), store=shared_store()).model
    before, after = (gaps(model, kitti, real + renders) for model in (starter, tuned))
    assert tuned.id != starter.id
    assert after[:3].max() < after[3:].min() / 2
    np.testing.assert_allclose(after, before, atol=0.1)


def test_training_without_one_side_says_which(footage):
    with pytest.raises(SeddError, match="no synthetic frames"):
        train([load(footage / "real", 6)], [], recipe=Recipe(), store=shared_store())


def test_a_run_that_diverges_is_an_error_and_not_a_model(footage):
    sides = [load(footage / "real", 6)], [load(footage / "flat", 6)]
    with pytest.raises(SeddError, match="diverged"):
        train(*sides, recipe=Recipe(temperature=1e-45), store=shared_store())


def test_both_losses_cannot_be_switched_off():
    with pytest.raises(ValidationError, match="keep one loss on"):
        Recipe(contrastive_weight=0, center_weight=0)
