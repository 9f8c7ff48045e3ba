import numpy as np
import pytest
import torch
from pydantic import ValidationError

from sedd_ops.base.errors import SeddError
from sedd_ops.style.model import StyleModel
from sedd_ops.training.copies import BROKEN, Copy, Round
from sedd_ops.training.default import DefaultSettings, damage_losses
from sedd_ops.training.examples import Batch, Examples
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.recipe import Recipe
from sedd_ops.training.starter.model import starter_for
from sedd_ops.training.train import train
from tests.training.stores import gaps, load, shared_store


@pytest.mark.parametrize(
    ("copy", "logit", "total", "punished_by"),
    [
        (Copy.REGRADED, 5, 0.7, "intact"),
        (Copy.JPEG, -20, 0.7, "invariance"),
        (Copy.RESIZED, -12, 0.6, "invariance"),
        (Copy.VEILED, -12, 0.6, "hiding"),
        (Copy.GHOSTED, 12, 0.7, "hiding"),
        (Copy.DAMAGED, -1, 1.0, "damaged"),
        (Copy.WORSE, 12, 0.95, "ranking"),
        (Copy.DAMAGED_THRICE, 12, 1.2, "ranking"),
    ],
)
def test_each_wrong_answer_about_a_render_is_punished(copy, logit, total, punished_by):
    logits = torch.tensor([-12.0] * 10 + [12] * 8).view(1, -1, 1)
    totals = torch.tensor([[0.7] * 7 + [0.8] * 3 + [1.0] * 4 + [1.1, 1.2, 1.3, 1.4]])
    ones = torch.ones_like(logits)
    arguments = (Batch(ones, ones, ones, ones, torch.tensor([True])), DefaultSettings())
    assert max(damage_losses(logits, totals, *arguments).values()) < 0.01
    logits[0, copy], totals[0, copy] = logit, total
    losses = damage_losses(logits, totals, *arguments)
    assert [name for name, loss in losses.items() if loss > 0.1] == [punished_by]


def test_a_crop_that_a_local_fault_spares_is_its_base_in_every_way():
    torch.manual_seed(0)
    datasets, axis = torch.randn(2, 4, len(Round), len(Copy), 6, 8), torch.ones(8)
    sides, shares = torch.tensor([False, True]), torch.tensor([0.5, 0.5])
    batch = Examples(datasets, torch.ones(8), sides, shares, axis, [axis, axis]).draw(200)
    is_spared = batch.visibility[:, BROKEN] == 0
    assert 0.03 < is_spared.float().mean() < 0.2
    assert torch.equal((batch.inputs[:, BROKEN] == batch.inputs[:, :1]).all(dim=-1), is_spared)
    assert torch.equal(batch.scores[:, BROKEN] == batch.scores[:, :1], is_spared)


def test_from_scratch_it_learns_repeatably_and_renderers_lie_about_1_away(footage):
    real, flat = load(footage / "real", 12), load(footage / "flat", 6)
    recipe, state = Recipe(start="scratch", epochs=30), torch.get_rng_state()
    first, second = (train([real], [flat], recipe=recipe, store=shared_store()) for _ in range(2))
    assert first.model.id == second.model.id
    assert torch.equal(state, torch.get_rng_state())
    assert first.model.trained_on == {*real.frames["checksum"], *flat.frames["checksum"]}
    assert (first.model.lineage, first.frames) == ("scratch", {"real": 12, "flat": 6})
    assert first.curves["loss"][-1] < first.curves["loss"][0]
    photos, renders = gaps(first.model, real, [load(footage / n) for n in ("other-real", "flat")])
    assert photos < renders / 2
    assert 0.6 < renders < 2.5
    assert 0.5 < first.model.bandwidth / renders < 2


def test_a_training_dataset_raises_its_like_and_keeps_the_order(frames):
    store, kitti = shared_store(), load(frames / "real/kitti", 12)
    real = [load(frames / "real" / name, 10) for name in ("driveai", "udacity")]
    renders = [load(frames / "synthetic" / name, 10) for name in ("carla", "vkitti2/fog")]
    clear = load(frames / "synthetic/vkitti2/clear", 10)
    decoded = store.work.decoded
    tuned = train([kitti], [clear], recipe=Recipe(), store=store).model
    assert store.work.decoded == decoded
    assert (tuned.lineage, tuned.trained_on) == ("starter", set(clear.frames["checksum"]))
    assert StyleModel.from_bytes(tuned.to_bytes()).id == tuned.id

    fitted = fit_to_reference(starter_for(store.featurizer), [kitti], store)
    assert fit_to_reference(tuned, real, store).base_id == tuned.base_id != fitted.base_id
    before, after = (gaps(model, kitti, [*real, *renders, clear]) for model in (fitted, tuned))
    assert after[:2].max() < after[2:].min()
    np.testing.assert_allclose(after[:2], before[:2], atol=0.05)
    assert after[-1] > before[-1] + 0.1


def test_training_without_one_side_says_which(footage):
    with pytest.raises(SeddError, match="no synthetic frames"):
        train([load(footage / "real", 6)], [], recipe=Recipe(), store=shared_store())


def test_a_run_that_diverges_is_an_error_and_not_a_model(footage):
    sides = [load(footage / "real", 6)], [load(footage / "flat", 6)]
    with pytest.raises(SeddError, match="diverged"):
        train(*sides, recipe=Recipe(recipe="paper", temperature=1e-45), store=shared_store())


def test_both_losses_cannot_be_switched_off():
    with pytest.raises(ValidationError, match="keep one loss on"):
        Recipe(contrastive_weight=0, center_weight=0)


def test_settings_of_the_papers_losses_are_accepted_and_said_to_be_unused(footage, caplog):
    sides = [load(footage / "real", 6)], [load(footage / "flat", 6)]
    plain = train(*sides, recipe=Recipe(), store=shared_store())
    assert "does not use" not in caplog.text
    given = train(*sides, recipe=Recipe(epochs=3, temperature=0.1), store=shared_store())
    assert "does not use epochs, temperature" in caplog.text
    assert given.model.id == plain.model.id
