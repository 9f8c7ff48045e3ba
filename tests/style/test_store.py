import errno
import os
import pickle
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sedd_ops import Source
from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.listing import list_frames
from sedd_ops.style import cache
from sedd_ops.style import store as store_module
from sedd_ops.style.cache import ShardedTable, limit_cache
from sedd_ops.style.compute import Compute
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.store import FeatureStore, NotCached
from sedd_ops.style.views import view_seed
from sedd_ops.style.weights import load_trunk_weights
from sedd_ops.training.copies import TRAINING_COPIES
from tests.datasets.passes import as_file, photo
from tests.datasets.trees import grow
from tests.footage import FLAT, write_renders


@pytest.fixture
def load(tmp_path):
    """Each call is a new process's view of the same cache."""
    featurizer = default_featurizer(load_trunk_weights())

    def load(folder, precision="float32", **settings):
        compute = Compute(shard_frames=6, precision=precision)
        store = FeatureStore(tmp_path / "cache", featurizer, compute)
        dataset = store.load("set", Source(location=folder, **settings))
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


@pytest.fixture
def table(tmp_path):
    table = ShardedTable(tmp_path / "v1/table", {"key": pl.String, "value": pl.Binary})
    for key in "abc":
        table.add([{"key": key, "value": key.encode() * 100_000}])
    return table


def held(table, keys="abc"):
    parts = table.fetch(pl.Series(list(keys)), ["value"])
    return "".join(sorted(chr(value[0]) for rows in parts for value in rows["value"]))


def test_a_lookup_reads_no_shard_but_its_own(table, monkeypatch):
    read, read_table = [], cache.read_table
    monkeypatch.setattr(cache, "read_table", lambda *given: read.append(1) or read_table(*given))
    monkeypatch.setattr(os, "listdir", None)
    assert (held(table, "bz"), len(read)) == ("b", 1)
    assert pickle.loads(pickle.dumps(table)).intersection("zb") == {"b"}


@pytest.mark.parametrize("number", [errno.EMFILE, errno.EACCES, errno.EIO])
def test_a_passing_read_error_drops_no_shard(table, monkeypatch, number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    with monkeypatch.context() as patch:
        patch.setattr("pyarrow.parquet.ParquetFile", refuse)
        for step in (lambda: held(table), lambda: table.retain(pl.Series(list("abc")))):
            with pytest.raises(SeddError, match="nothing was dropped"):
                step()
    assert held(table) == "abc"


@pytest.mark.parametrize("content", [None, b"", b"not a database" * 99, slice(5000)])
def test_a_lost_or_damaged_index_is_made_again(table, content):
    index = table.folder / "index.sqlite"
    if content is None:
        index.unlink()
    else:
        index.write_bytes(index.read_bytes()[content] if isinstance(content, slice) else content)
    assert held(table) == "abc"


def test_the_limit_deletes_what_was_used_longest_ago(table, tmp_path, monkeypatch):
    for shard in table.folder.glob("*.parquet"):
        os.utime(shard, (1, 1))
    held(table, "ac")
    monkeypatch.setenv("SEDD_CACHE_GB", str(250_000 / 1e9))
    limit_cache(tmp_path)
    assert held(table) == "ac"
    monkeypatch.setenv("SEDD_CACHE_GB", "lots")
    with pytest.raises(SeddError, match="SEDD_CACHE_GB is 'lots'"):
        limit_cache(tmp_path)


def test_settings_that_change_vectors_are_cached_apart(load, tmp_path):
    folder = grow(tmp_path / "set", {"1.png": as_file(photo(0).astype(np.uint16) * 16, ".png")})
    runs = [load(folder, bits=12), load(folder, bits=13), load(folder, "auto", bits=12)]
    assert [store.work.decoded for store, _, _ in runs] == [1, 1, 1]
    assert not np.array_equal(runs[0][2], runs[1][2])
    assert load(folder)[0].work.read == 0  # 12 bits are what it finds by itself


def test_an_older_cache_serves_frames_whose_files_are_gone(load, tmp_path, monkeypatch):
    gone, live = (write_renders(tmp_path / name, routes=[n]) for n, name in enumerate("ab"))
    with monkeypatch.context() as patch:
        patch.setattr(store_module, "FACTS_VERSION", 1)
        _, dataset, grams = load(gone, "auto")
        load(live, "auto")
    listing = list_frames(dataset.source)
    shutil.rmtree(gone)
    store, renewed, _ = load(live)
    assert store.work.decoded == 2
    store.prune(pl.concat([dataset.table, renewed.table]), [store.featurizer], TRAINING_COPIES)
    shards = (tmp_path / "cache").glob("*/features-*/*.parquet")
    assert sum(len(pl.read_parquet(shard)) for shard in shards) == 4
    np.testing.assert_array_equal(store.grams(dataset), grams)

    monkeypatch.setattr(Source, "locate", None)
    offline = store.cached_only()
    np.testing.assert_array_equal(offline.grams(dataset), grams)
    assert all(offline.thumbnails(dataset.frames))
    assert offline.facts("set", dataset.source, listing)["width"].count() == 2
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(NotCached, match="set: 2 frames are not in the cache"):
        offline.grams(dataset)
