from dataclasses import replace

import numpy as np
import pytest

from sedd_ops.base.errors import SeddError
from sedd_ops.style import model as model_module
from sedd_ops.style.model import StyleModel
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.starter.files import STARTER_HEAD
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
