import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sedd_ops import SeddError, Source
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import Engine
from sedd_ops.style.fast_trunk import FastTrunk
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.trunk import Trunk
from sedd_ops.style.views import DEFAULT_VIEWS, Views
from sedd_ops.style.weights import load_resnet_weights, load_trunk_weights
from sedd_ops.style.winograd import WinogradConv
from sedd_ops.training.fit import fit_to_reference
from sedd_ops.training.starter.model import starter_model


def test_the_trunk_is_torchvisions_resnet_up_to_layer1():
    from torchvision import models, transforms

    resnet = models.resnet18().eval()
    resnet.load_state_dict(load_resnet_weights())
    images = torch.rand(2, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    preset = models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    normalised = transforms.Normalize(preset.mean, preset.std)(images)
    expected = torch.nn.Sequential(*list(resnet.children())[:5])(normalised)
    torch.testing.assert_close(Trunk(load_trunk_weights())(images), expected, atol=1e-4, rtol=1e-4)


def test_a_named_pth_file_gives_the_same_trunk(tmp_path):
    torch.save(load_resnet_weights(), file := tmp_path / "resnet18.pth")
    assert Trunk(load_trunk_weights(str(file))).id == Trunk(load_trunk_weights()).id


@pytest.mark.parametrize("content", [None, b"", b"not weights"])
def test_unusable_weights_are_named(tmp_path, content):
    file = tmp_path / "weights.safetensors"
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(SeddError, match=r"weights\.safetensors does not"):
        load_trunk_weights(str(file))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 5), st.integers(0, 99))
def test_winograd_matches_the_direct_convolution(count, down, across, seed):
    torch.manual_seed(seed)
    conv = torch.nn.Conv2d(8, 5, 3, padding=1).requires_grad_(False)
    maps = torch.randn(count, 8, 4 * down, 4 * across)
    winograd = WinogradConv(conv.weight, conv.bias)
    torch.testing.assert_close(winograd(maps), conv(maps), atol=1e-4, rtol=0)


@pytest.mark.parametrize("capability", ["AVX2", "AVX512"])
@pytest.mark.parametrize("size", [16, 96])
def test_the_fast_trunk_gives_the_trunks_maps(size, capability, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    trunk = Trunk(load_trunk_weights())
    crops = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (3, size, size, 3), "u1"))
    fast = FastTrunk(trunk, size, torch.float32, torch.device("cpu"))
    expected = trunk(crops.permute(0, 3, 1, 2) / 255)
    torch.testing.assert_close(fast(crops), expected, atol=2e-4, rtol=0)


def test_bfloat16_shifts_the_maps_far_less_than_plain_rounding_would(footage):
    trunk = Trunk(load_trunk_weights())
    files = sorted((footage / "real").rglob("*.*g"))[:4]
    crops = np.concatenate([DEFAULT_VIEWS.cut(np.asarray(Image.open(f)), 0) for f in files])
    images = torch.from_numpy(crops).permute(0, 3, 1, 2) / 255
    exact = trunk(images)
    fast = FastTrunk(trunk, 96, torch.bfloat16, torch.device("cpu"))(torch.from_numpy(crops))
    with torch.autocast("cpu", torch.bfloat16):
        plain = trunk(images)
    ours, theirs = ((maps - exact).mean(dim=(0, 2, 3)).norm() for maps in (fast, plain))
    assert 0 < ours < theirs / 3


@pytest.mark.parametrize("size", [32, 41])
def test_crops_of_any_size_get_the_featurizers_vectors(size):
    featurizer = Featurizer(Trunk(load_trunk_weights()), Views(size, DEFAULT_VIEWS.zones), "log")
    crops = np.random.default_rng(0).integers(0, 256, (15, size, size, 3), np.uint8)
    expected = featurizer(torch.from_numpy(crops).permute(0, 3, 1, 2) / 255)
    engine = Engine(featurizer, Compute(device="cpu", precision="float32"))
    np.testing.assert_allclose(engine(crops), expected, atol=0.01)


@pytest.fixture
def gaps_with(frames, footage, tmp_path):
    starter = starter_model(load_trunk_weights())
    names = ["real/kitti", "synthetic/carla", "synthetic/vkitti2", "synthetic/synthia"]
    folders = [frames / name for name in (*names, "real/driveai")]
    folders += [footage / "textured", footage / "other-real"]

    def gaps(**compute):
        cache = tmp_path / "-".join(map(str, compute.values()))
        store = FeatureStore(cache, starter.featurizer, Compute(**compute))
        real, *others = (
            store.load(f.name, Source(location=str(f), max_frames=10)) for f in folders
        )
        model = fit_to_reference(starter, [real], store)
        centre = store.embed(real, model).mean(axis=0)
        centres = np.stack([store.embed(one, model).mean(axis=0) for one in others])
        return np.linalg.norm(centres - centre, axis=1)

    return gaps


def test_batch_size_and_threads_change_no_gap(gaps_with):
    one_by_one = gaps_with(batch_frames=1, threads=1)
    np.testing.assert_allclose(gaps_with(batch_frames=7, threads=3), one_by_one, atol=1e-4)


@pytest.mark.parametrize("variant", [{"precision": "bfloat16"}, {"device": "cuda"}])
def test_another_precision_or_device_moves_no_gap_by_one_percent(gaps_with, variant):
    if "device" in variant and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    exact = gaps_with(device="cpu", precision="float32")
    assert 0 < abs(gaps_with(**variant) - exact).max() < 0.01 * np.median(exact[:3])
