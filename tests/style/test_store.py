import os
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sedd_ops import Source
from sedd_ops.style.cache import ShardedTable
from sedd_ops.style.compute import Compute
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.views import view_seed
from sedd_ops.style.weights import load_trunk_weights
from tests.footage import FLAT, write_renders


@pytest.fixture
def load(tmp_path):
    """Each call is a new process's view of the same cache."""
    featurizer = default_featurizer(load_trunk_weights())

    def load(folder):
        store = FeatureStore(
            tmp_path / "cache", featurizer, Compute(shard_frames=6, precision="float32")
        )
        dataset = store.load("set", Source(location=str(folder)))
        return store, dataset, store.grams(dataset)

    return load


def test_cached_vectors_are_those_of_a_plain_loop(load, footage):
    store, dataset, grams = load(footage / "textured")
    for frame, cached in zip(dataset.frames["frame"], grams, strict=True):
        pixels = np.asarray(Image.open(footage / "textured" / frame))
        crops = torch.from_numpy(store.featurizer.views.cut(pixels, view_seed(frame)))
        np.testing.assert_allclose(
            cached, store.featurizer(crops.permute(0, 3, 1, 2) / 255), atol=0.01
        )


def test_unchanged_files_are_not_read_and_copied_ones_not_decoded(load, footage, tmp_path):
    first, _, grams = load(footage / "textured")
    again, _, _ = load(footage / "textured")
    copied, _, same = load(shutil.copytree(footage / "textured", tmp_path / "copy"))
    work = [(store.work.read, store.work.decoded) for store in (first, again, copied)]
    assert work == [(12, 12), (0, 0), (12, 0)]
    np.testing.assert_array_equal(same, grams)


def test_new_pixels_under_old_names_are_extracted_again(load, tmp_path):
    _, _, before = load(write_renders(tmp_path / "batch"))
    store, _, after = load(write_renders(tmp_path / "batch", FLAT, routes=[0]))
    assert store.work.decoded == 2
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [False] * 2 + [
        True
    ] * 10


def test_a_rewrite_that_keeps_size_and_time_is_noticed(load, tmp_path):
    (folder := tmp_path / "batch").mkdir()
    vectors = []
    for shade in (120, 200):
        Image.new("RGB", (200, 100), (shade, 150, 220)).save(folder / "frame.bmp")
        os.utime(folder / "frame.bmp", (1, 1))
        vectors.append(load(folder)[2])
    assert not np.array_equal(*vectors)


@pytest.mark.parametrize("damage", ["emptied", "cut short", "one flipped bit"])
def test_a_damaged_shard_costs_only_its_own_frames(load, footage, tmp_path, damage):
    _, _, grams = load(footage / "textured")
    shard = min((tmp_path / "cache").glob("*/features-*/*.parquet"))
    rows, content = len(pl.read_parquet(shard)), bytearray(shard.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    shard.write_bytes(content[: {"emptied": 0, "cut short": 5000}.get(damage)])
    store, _, recovered = load(footage / "textured")
    assert store.work.decoded == rows < 12
    np.testing.assert_allclose(recovered, grams, atol=0.01)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sets(st.sampled_from("abcdefg")), max_size=4), st.sets(st.sampled_from("abcz")))
def test_a_sharded_table_retains_exactly_the_keys_asked_for(tmp_path_factory, shards, wanted):
    table = ShardedTable(tmp_path_factory.mktemp("table"), {"key": pl.String, "value": pl.Binary})
    for keys in shards:
        table.add([{"key": key, "value": key.encode()} for key in keys])
    table.retain(pl.Series(sorted(wanted), dtype=pl.String))
    asked = list("abcdefg")
    found = {
        asked[position]: value
        for rows in table.fetch(pl.Series(asked), ["value"])
        for position, value in rows.iter_rows()
    }
    assert found == {key: key.encode() for key in wanted & set().union(*shards)}
