import sys

import cv2
import numpy as np
import polars as pl
import pytest
import skimage.data
import torch
from safetensors.torch import load_file
from scipy.linalg import sqrtm
from torchvision.models import inception_v3
from torchvision.transforms.functional import normalize, to_tensor

from sedd_ops.base.errors import SeddError
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.studies import peers
from sedd_ops.studies.peers import HUB_REPOSITORY, Inception
from sedd_ops.style.compute import Compute
from sedd_ops.style.trunk import IMAGENET_MEAN, IMAGENET_STD
from sedd_ops.style.weights import hub_file
from tests.datasets.trees import encode, grow, load

WIDTH = 24


class Given:
    """Stands in for Inception, so that the arithmetic is checked on known features."""

    def __init__(self, rows):
        self.rows = rows

    def features(self, dataset):
        return ((name, self.rows[int(name)]) for name in reversed(dataset.frames["frame"]))


@pytest.fixture
def gathered(monkeypatch):
    monkeypatch.setattr(peers, "FEATURES", WIDTH)

    def gather(rows):
        table = pl.DataFrame({"frame": map(str, range(len(rows))), "excluded": None})
        halves = [Dataset("half", None, "plain", {}, part) for part in (table[:3], table[3:])]
        return peers.gather_features(halves, Given(rows))

    return gather


def clouds(*sizes):
    rng = np.random.default_rng(0)
    return [rng.gamma(1 + n, size=(size, WIDTH)) for n, size in enumerate(sizes)]


@pytest.mark.parametrize("sizes", [(6, 9), (300, 40)], ids=["in a subspace", "in full"])
def test_fid_and_the_centre_distance_match_their_formulas(gathered, sizes):
    a, b = clouds(*sizes)
    shift = np.linalg.norm(a.mean(axis=0) - b.mean(axis=0))
    # The trace of the product's root is the sum of these singular values, whatever the rank.
    x, y = ((rows - rows.mean(axis=0)) / np.sqrt(len(rows) - 1) for rows in (a, b))
    root = np.linalg.svd(x @ y.T, compute_uv=False).sum()
    if min(sizes) > WIDTH:
        assert root == pytest.approx(sqrtm(np.cov(a.T) @ np.cov(b.T)).trace().real)
    expected = shift**2 + (x**2).sum() + (y**2).sum() - 2 * root
    assert peers.fid(gathered(a), gathered(b)) == pytest.approx(expected, rel=1e-5)
    assert peers.fid(gathered(a), gathered(a)) == pytest.approx(0, abs=1e-4)
    assert peers.centre_distance(gathered(a), gathered(b)) == pytest.approx(shift)


def test_kid_matches_the_direct_sum(gathered):
    def mean_kernel(left, right):
        return np.mean([(x @ y / WIDTH + 1) ** 3 for x in left for y in right if x is not y])

    a, b = (list(rows) for rows in clouds(7, 7))
    expected = mean_kernel(a, a) + mean_kernel(b, b) - 2 * mean_kernel(a, b)
    assert peers.kid(gathered(a), gathered(b)) == pytest.approx(expected)


def test_fid_counts_the_frames_beyond_those_kept_in_memory(gathered, monkeypatch):
    a, b = clouds(50, 40)
    whole = peers.fid(gathered(a), gathered(b))
    monkeypatch.setattr(peers, "SAMPLED_FRAMES", 4)
    assert len(gathered(a).sample) == 3 + 4
    assert peers.fid(gathered(a), gathered(b)) == pytest.approx(whole)


def test_the_features_are_torchvision_s_and_recognise_a_cat(tmp_path):
    photographs = {"cat.png": skimage.data.chelsea(), "cup.png": skimage.data.coffee()}
    grow(tmp_path, {name: encode(pixels) for name, pixels in photographs.items()})
    features = dict(Inception(Compute(threads=2)).features(load(tmp_path, night="keep")))

    network = inception_v3(transform_input=True, aux_logits=False, init_weights=False)
    network.eval().requires_grad_(False)
    network.load_state_dict(load_file(hub_file(HUB_REPOSITORY, "")))
    image = to_tensor(cv2.resize(photographs["cat.png"], (299, 299)))
    expected = network(normalize(image, IMAGENET_MEAN, IMAGENET_STD)[None])[0]
    logits = network.fc(torch.from_numpy(features["cat.png"]))
    np.testing.assert_allclose(logits, expected, atol=1e-3)
    assert 281 <= logits.argmax() <= 285  # ImageNet's domestic cats


def test_what_cannot_be_measured_is_one_clear_error(cut, monkeypatch):
    real = cut("real", "reference", val=2).dataset
    lone = cut("flat", "candidate", test=1).dataset
    with pytest.raises(SeddError, match="choose from fid, kid, centre"):
        peers.measure_peers(["brisque"], [real], [real])
    with pytest.raises(SeddError, match=r"flat: .* at least 2 frames"):
        peers.measure_peers(["fid"], [real], [lone])
    monkeypatch.setitem(sys.modules, "torch_fidelity", None)
    with pytest.raises(SeddError, match=r"pip install \S*\[peers\]"):
        peers.measure_peers(["fid"], [real], [real])
