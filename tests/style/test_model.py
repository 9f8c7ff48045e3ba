import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum
from sedd_ops.style import model as model_module
from sedd_ops.style.head import RUINED, damage_part, mean_damage, rendering_part
from sedd_ops.style.model import StyleModel
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter import STARTER_HEAD
from sedd_ops.training.starter.model import starter_model


@pytest.fixture(scope="module")
def model():
    return replace(starter_model(load_trunk_weights()), trained_on=frozenset({"b", "a"}))


def test_a_model_survives_its_file(model):
    loaded = StyleModel.from_bytes(model.to_bytes())
    grams = np.random.default_rng(0).normal(size=(3, 6, 2080)).astype(np.float16)
    assert np.array_equal(loaded.embed(grams), model.embed(grams))
    assert (loaded.id, loaded.featurizer.id) == (model.id, model.featurizer.id)
    assert (loaded.bandwidth, loaded.trained_on) == (model.bandwidth, {"a", "b"})
    assert (loaded.lineage, loaded.notice) == ("starter", "")


def test_a_setting_changes_the_id(model):
    assert replace(model, bandwidth=2 * model.bandwidth).id != model.id


def test_no_frames_give_no_embeddings(model):
    assert model.embed(np.empty((0, 6, 2080), np.float16)).shape == (0, 64)


def test_other_files_are_refused(model):
    for content in (b"", b"not a model", model.to_bytes()[:-100], STARTER_HEAD.read_bytes()):
        with pytest.raises(SeddError, match="damaged or is not a SEDD model"):
            StyleModel.from_bytes(content)


def test_a_newer_format_asks_for_an_upgrade(model, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(model_module, "MODEL_FORMAT", model_module.MODEL_FORMAT + 1)
        content = model.to_bytes()
    with pytest.raises(SeddError, match="upgrade SEDD"):
        StyleModel.from_bytes(content)


def test_a_released_model_keeps_its_bytes_and_says_what_it_descends_from(monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as archive:
        content = archive.extractfile("./.sedd/models/e4880bf10c588d81.safetensors").read()
    released = StyleModel.from_bytes(content)
    assert (released.id, released.to_bytes()) == ("e4880bf10c588d81", content)
    assert (released.lineage, released.notice) == ("scratch", "")
    assert released.split_gap(np.ones(64)) == {}

    # That release's starter cannot be shipped, so this model's centre stands in for its own.
    centre = checksum(released.head.centre.numpy().tobytes())
    monkeypatch.setattr(model_module, "_NON_COMMERCIAL_CENTRE", centre[:16])
    descendant = StyleModel.from_bytes(content)
    assert (descendant.id, descendant.lineage) == (released.id, "non-commercial starter")
    assert "non-commercial" in descendant.notice


def test_the_parts_of_a_gap_are_those_of_the_crops(model):
    head = model.head
    grams = head.centre + 0.2 * torch.randn(8, 6, 2080, generator=torch.Generator().manual_seed(0))
    centred = grams - head.centre
    rendering = rendering_part(head.axes(centred))
    damage = mean_damage(*head.opinions(centred), head.allowances, rendering)
    offset = head(grams).mean(dim=(0, 1)).numpy()
    parts = model.split_gap(offset)
    assert parts["rendering"] == pytest.approx(rendering.mean().item(), abs=1e-4)
    assert parts["damage"] == pytest.approx(damage.mean().item(), abs=1e-4)
    total = np.hypot(parts["rendering"] + parts["damage"], parts["camera"])
    assert total == pytest.approx(np.linalg.norm(offset), rel=0.02)


def test_rendering_has_no_ceiling_and_certain_damage_levels_it():
    rendering = rendering_part(torch.tensor([-0.3, 0.6, 1.0, 1.5, 2.0]).view(-1, 1, 1)).flatten()
    assert rendering[0] < 0.03
    assert rendering[2] == pytest.approx(1, abs=0.01)
    assert (rendering.diff() > 0.1).all()
    certain = torch.tensor(1000.0)
    for severity, level in zip((-certain, certain), RUINED, strict=True):
        ruined = rendering + damage_part(certain, severity, rendering)
        np.testing.assert_allclose(ruined, level, atol=0.08)


def test_a_crop_is_judged_beside_its_own_frame_and_no_other(model):
    noise = torch.randn(3, 6, 2080, generator=torch.Generator().manual_seed(0))
    grams = (model.head.centre + 0.2 * noise).numpy()
    together = model.embed_crops(grams)
    np.testing.assert_allclose(model.embed_crops(grams[:1]), together[:1], atol=1e-4)
    grams[0, 1:] = grams[1, 1:]
    assert abs(model.embed_crops(grams)[0, 0, 0] - together[0, 0, 0]) > 0.01
