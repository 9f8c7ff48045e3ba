"""`compare` keeps models and embeddings in the cache, and never answers from an outdated one."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from sedd_ops import SeddError, compare
from sedd_ops.base.files import user_cache
from sedd_ops.scoring import inputs, remembered
from sedd_ops.scoring.inputs import choose_model
from sedd_ops.style import GRAM_VALUES
from sedd_ops.style.cache import limit_cache
from sedd_ops.style.weights import load_trunk_weights

WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None
from sedd_ops import compare
real, new, out = sys.argv[1:]
print(json.dumps(compare(real, new, night="keep", max=0.5, out=out).as_dict()))
"""


@pytest.fixture(scope="module")
def starter():
    return choose_model(None, None).model


def test_a_rerun_under_another_limit_gives_the_same_without_torch(footage, tmp_path, monkeypatch):
    locations = footage / "real", footage / "flat"
    compare(*locations, night="keep", out=tmp_path / "first")
    command = [sys.executable, "-c", WITHOUT_TORCH, *locations, tmp_path / "out"]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    page = (tmp_path / "out/datasets/flat.html").read_text()

    monkeypatch.setattr(inputs, "remembered_model", lambda key, make: make())
    plain = compare(*locations, night="keep", max=0.5, out=tmp_path / "out")
    assert found == json.loads(json.dumps(plain.as_dict()))
    assert page == (tmp_path / "out/datasets/flat.html").read_text()


def test_changed_footage_or_model_files_get_their_own_fit(footage, starter, tmp_path, monkeypatch):
    real = shutil.copytree(footage / "real", tmp_path / "real")
    file = tmp_path / "model.safetensors"
    file.write_bytes(starter.to_bytes())

    def score():
        return compare(real, footage / "flat", night="keep", model=file).as_dict()

    changes = (
        lambda: shutil.copytree(footage / "other-real", real / "more"),
        lambda: file.write_bytes(replace(starter, bandwidth=2 * starter.bandwidth).to_bytes()),
    )
    before = score()
    for change in changes:
        change()
        after = score()
        with monkeypatch.context() as patch:
            patch.setattr(inputs, "remembered_model", lambda key, make: make())
            assert after["datasets"] == score()["datasets"] != before["datasets"]
        before = after


def test_other_weights_under_the_same_name_are_noticed(tmp_path):
    weights, file = load_trunk_weights(), tmp_path / "weights.safetensors"
    save_file(weights, file)
    choose_model(None, str(file), remember=True)
    save_file(weights | {"bn1.bias": torch.ones(64)}, file)
    with pytest.raises(SeddError, match="these are others"):
        choose_model(None, str(file), remember=True)


def test_an_entry_is_made_again_after_damage_or_an_upgrade_and_counts_to_the_limit(
    starter, tmp_path, monkeypatch
):
    monkeypatch.setenv("SEDD_CACHE", str(tmp_path))
    grams = np.random.default_rng(0).normal(size=(2, 3, 6, GRAM_VALUES)).astype(np.float16)
    made = []

    def times_made():
        model = remembered.remembered_model("key", lambda: made.append(1) or starter)
        for some in (*grams, grams[0, ::2]):
            np.testing.assert_array_equal(model.embed_crops(some), starter.embed_crops(some))
            np.testing.assert_array_equal(model.embed(some), starter.embed(some))
        return len(made)

    assert [times_made(), times_made()] == [1, 1]
    for file in user_cache().rglob("*.parquet"):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    assert times_made() == 2
    monkeypatch.setattr(remembered, "code_version", lambda: "later")
    assert times_made() == 3

    monkeypatch.setenv("SEDD_CACHE_GB", "0")
    limit_cache(user_cache())
    assert not list(user_cache().rglob("*.parquet"))
