"""Cold extraction: against a plain loop and FID, from each container, and on a GPU."""

import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context, set_start_method
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from PIL import Image
from torchvision.models import resnet18
from torchvision.transforms.functional import normalize

from benchmarks.fid import extract_features, load_network, write_weights
from benchmarks.frames import write_distinct
from benchmarks.measuring import Bench, Result, seconds
from benchmarks.slow_s3 import slow_s3
from sedd_ops.base.parallel import map_ahead
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.decoding import decode
from sedd_ops.datasets.source import Source
from sedd_ops.style.compute import Compute
from sedd_ops.style.model import StyleModel
from sedd_ops.style.store import FeatureStore
from sedd_ops.style.trunk import IMAGENET_MEAN, IMAGENET_STD
from sedd_ops.style.views import view_seed
from sedd_ops.style.weights import load_resnet_weights, load_trunk_weights
from sedd_ops.training.starter.model import starter_model

FRAMES, FID_FRAMES, REPEATS = 240, 96, 2


def against_peers(bench: Bench) -> Iterator[Result]:
    weights, ratios = write_weights(bench.scratch / "inception.pth"), []
    for kind, originals in bench.kinds.items():
        folder = write_distinct(bench.scratch / kind, originals, FRAMES)
        few = write_distinct(bench.scratch / f"{kind} for FID", originals, FID_FRAMES)
        dataset, embeddings = _extract(folder)
        # In a process of their own, which our extraction's settings do not reach.
        with ProcessPoolExecutor(1, get_context("spawn")) as peers:
            loop, looped = peers.submit(_loop_rate, dataset).result()
            fid = peers.submit(_fid_rate, weights, few).result()
        np.testing.assert_allclose(looped, embeddings, atol=0.05)
        own = extraction_rate(folder, FRAMES)
        ratios.append((own / loop, own / fid))
        found = f"{own:.0f} frames/s: {own / loop:.2f}x the loop, {own / fid:.1f}x FID"
        yield Result(f"Cold extraction, {kind}", found, "2x the loop", own >= 2 * loop)
    loop, fid = (geometric_mean(side) for side in zip(*ratios, strict=True))
    yield Result("Geometric mean against the loop", f"{loop:.1f}x", "3x", loop >= 3)
    yield Result("Geometric mean against FID", f"{fid:.1f}x", "10x", fid >= 10)


def containers(bench: Bench) -> Iterator[Result]:
    count = 600
    folder = write_distinct(bench.scratch / "frames", bench.mixed, count)
    from_folder = extraction_rate(folder, count)
    with slow_s3(bench.scratch) as bucket:
        locations = {
            "S3 with 30 ms a request": f"{bucket}/frames",
            "zip (deflated)": shutil.make_archive(str(folder), "zip", folder),
            "uncompressed tar": shutil.make_archive(str(folder), "tar", folder),
        }
        for name, location in locations.items():
            share = extraction_rate(location, count) / from_folder
            yield Result(f"From {name}", f"{share:.0%} of a folder's speed", "80%", share >= 0.8)


def gpu(bench: Bench) -> Iterator[Result]:
    target, count = "80% of decoding alone", 5000
    if not torch.cuda.is_available():
        yield Result("One GPU", "unmeasured: this machine has none", target)
        return
    for kind in ("KITTI PNG", "BDD100K JPEG"):
        folder = write_distinct(bench.scratch / kind, bench.kinds[kind], count)
        own = extraction_rate(folder, count, device="cuda")
        share = own * seconds(partial(_decode_only, folder)) / count
        yield Result(f"One GPU, {kind}", f"{own:.0f} frames/s: {share:.0%}", target, share >= 0.8)


@cache
def _model() -> StyleModel:
    return starter_model(load_trunk_weights())


def _extract(location: str | Path, device: str = "cpu") -> tuple[Dataset, np.ndarray]:
    """All of it: listing, checksums, the night survey, thumbnails, the cache and the head."""
    with tempfile.TemporaryDirectory() as folder:
        store = FeatureStore(Path(folder), _model().featurizer, Compute(device=device))
        dataset = store.load("frames", Source(location=str(location), night="keep"))
        return dataset, store.embed(dataset, _model())


def extraction_rate(location: str | Path, count: int, device: str = "cpu") -> float:
    return count / min(seconds(partial(_extract, location, device)) for _ in range(REPEATS))


def _loop_rate(dataset: Dataset) -> tuple[float, list[np.ndarray]]:
    embeddings: list[np.ndarray] = []
    best = min(seconds(partial(_plain_loop, dataset, embeddings)) for _ in range(REPEATS))
    return FRAMES / best, embeddings[:FRAMES]


def _fid_rate(weights: Path, folder: Path) -> float:
    set_start_method("fork", force=True)  # as its data loader's workers usually start
    return FID_FRAMES / seconds(partial(extract_features, load_network(weights), weights, folder))


@cache
def _eager_trunk() -> torch.nn.Module:
    resnet = resnet18().eval()
    resnet.load_state_dict(load_resnet_weights())
    return torch.nn.Sequential(*list(resnet.children())[:5])


@torch.no_grad()
def _plain_loop(dataset: Dataset, embeddings: list[np.ndarray]) -> None:
    """PIL and eager float32, a frame at a time, with the same views and all cores."""
    featurizer, head = _model().featurizer, _model().head
    for frame in dataset.frames["frame"]:
        pixels = np.asarray(Image.open(Path(dataset.source.location, frame)).convert("RGB"))
        crops = torch.from_numpy(featurizer.views.cut(pixels, view_seed(frame)))
        images = crops.permute(0, 3, 1, 2).contiguous() / 255
        maps = _eager_trunk()(normalize(images, IMAGENET_MEAN, IMAGENET_STD))
        embeddings.append(head(featurizer.describe(maps)).mean(dim=0).numpy())


def _decode_only(folder: Path) -> None:
    threads = Compute().thread_count
    files = folder.rglob("*.*")
    for _ in map_ahead(lambda f: decode(f.read_bytes()), files, threads=threads, ahead=4 * threads):
        pass
