"""The GPU's route. Without a GPU that decodes JPEGs, the CPU runs it with a stand-in for nvJPEG."""

import io

import numpy as np
import pytest
import simplejpeg
import torch
from PIL import Image

from sedd_ops import Source
from sedd_ops.datasets.listing import list_frames
from sedd_ops.style import extraction, gpu_jpeg
from sedd_ops.style.compute import Compute
from sedd_ops.style.cropping import JpegCrops
from sedd_ops.style.devices import choose_device
from sedd_ops.style.engine import Engine
from sedd_ops.style.featurizer import default_featurizer
from sedd_ops.style.weights import load_trunk_weights


def repeat_chroma(contents, device):
    frames = [simplejpeg.decode_jpeg(content, fastupsample=True) for content in contents]
    return [torch.from_numpy(pixels).permute(2, 0, 1) for pixels in frames]


@pytest.fixture
def device(monkeypatch):
    found = choose_device("auto")
    if found.type == "cuda" and gpu_jpeg.decodes_jpegs(found):
        return found
    monkeypatch.setattr(gpu_jpeg, "_decode", repeat_chroma)
    return torch.device("cpu")


def picture(height, width, seed=0):
    coarse = np.random.default_rng(seed).integers(70, 190, (height // 3, width // 3, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height))


def encoded(image, kind="jpeg", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def refuse(contents, device):
    raise RuntimeError("nvJPEG does not support this")


@pytest.mark.parametrize("is_supported", [True, False])
def test_crops_are_libjpegs_anywhere_in_frames_of_any_size(device, is_supported, monkeypatch):
    if not is_supported:
        monkeypatch.setattr(gpu_jpeg, "_decode", refuse)
    shapes = [(64, 80), (51, 77), (64, 80), (32, 32)]
    jpegs, expected = [], []
    for seed, (height, width) in enumerate(shapes):
        content = encoded(picture(height, width, seed), quality=95)
        last = np.array([height - 32, width - 32])
        corners = np.stack([0 * last, last // 3, last])
        jpegs.append(JpegCrops(content, corners))
        pixels = np.asarray(Image.open(io.BytesIO(content)))
        expected += [pixels[top : top + 32, left : left + 32] for top, left in corners]
    crops = gpu_jpeg.cut_jpegs(jpegs, 32, device).cpu().numpy()
    errors = abs(crops.astype(int) - expected).mean(axis=(1, 2, 3))
    assert errors.max() < (0.1 if device.type == "cuda" else 0.005)


@pytest.mark.parametrize("fault", [None, "other pixels", "no nvJPEG", "no hardware"])
def test_a_decoder_is_used_only_once_it_has_shown_the_cpus_pixels(fault, monkeypatch):
    def decode(contents, device):
        return [image + (fault == "other pixels") for image in repeat_chroma(contents, device)]

    capability = (8, 9) if fault == "no hardware" else (9, 0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(gpu_jpeg, "_decode", refuse if fault == "no nvJPEG" else decode)
    assert gpu_jpeg.decodes_jpegs.__wrapped__(torch.device("cpu")) == (fault is None)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    image = picture(120, 1600)
    sound = encoded(image, quality=90)
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {
        "sound.jpg": sound,
        "larger.jpg": encoded(picture(131, 1777), quality=90),
        "progressive.jpg": encoded(image, progressive=True),
        "full-colour.jpg": encoded(image, subsampling=0),
        "grey.jpg": encoded(image.convert("L")),
        "low.jpg": encoded(picture(50, 1600)),
        "narrow.jpg": encoded(picture(120, 640)),
        "turned.jpg": encoded(image, exif=turned),
        "lossless.png": encoded(image, "png"),
        "bad-cut.jpg": sound[:9000],
        "bad-closed.jpg": sound[:9000] + b"\xff\xd9",
        "bad-hole.jpg": sound[:5000] + sound[25000:],
        "bad-empty.jpg": b"",
    }
    folder = tmp_path_factory.mktemp("mixed")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return Source(location=str(folder))


def rows_from(source, **compute):
    featurizer = default_featurizer(load_trunk_weights())
    compute = Compute(precision="float32", threads=2, **compute)
    job = extraction.Job(source, list_frames(source).frames, featurizer, compute)
    parts = extraction.extract(job, lambda _: None)
    return {result.frame: result.features for part in parts for result in part}


@pytest.mark.parametrize("frames_worth_processes", [1, 1000], ids=["processes", "threads"])
def test_the_gpu_refuses_and_describes_what_the_cpu_does(
    mixed, device, frames_worth_processes, monkeypatch
):
    expected = rows_from(mixed, device="cpu")
    decode, decoded_on_device = gpu_jpeg._decode, []
    monkeypatch.setattr(
        gpu_jpeg, "_decode", lambda files, on: decoded_on_device.extend(files) or decode(files, on)
    )
    monkeypatch.setattr(Engine, "on_gpu", True)
    monkeypatch.setattr(extraction, "decodes_jpegs", lambda _: True)
    monkeypatch.setattr(extraction, "FRAMES_WORTH_PROCESSES", frames_worth_processes)
    found = rows_from(mixed, device=device.type)

    assert len(decoded_on_device) == 2  # sound and larger
    assert found.keys() == expected.keys()
    for frame, row in expected.items():
        assert bool(row.get("error")) == frame.startswith("bad-")
        for fact in ("key", "error", "width", "height", "codec"):
            assert found[frame].get(fact) == row.get(fact)
        if not row.get("error"):
            ours, cpus = (np.frombuffer(one["grams"], np.float16) for one in (found[frame], row))
            np.testing.assert_allclose(ours, cpus, atol=0.02)
