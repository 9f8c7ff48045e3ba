"""Other measures of the gap, for comparison: FID, KID and the distance between feature centres."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import batched
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import Payload, pixels_of, read_frames
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import choose_device, map_on_cores
from sedd_ops.style.weights import hub_file
from sedd_ops.training.sample import stable_sample

PEERS = ("fid", "kid", "centre")
SAMPLED_FRAMES = 5000  # of a dataset, for KID. The other two need only sums.
_KID_SUBSET = 1000
# torchvision's ImageNet weights. Published FIDs use TensorFlow's of 2015, so values differ.
HUB_REPOSITORY = "timm/inception_v3.tv_in1k"
FEATURES = 2048
_SIDE = 299


@dataclass(frozen=True)
class Features:
    """All that the measures need of any number of frames, in bounded memory."""

    mean: np.ndarray
    sample: np.ndarray  # (frames or fewer, 2048)
    covariance: np.ndarray | None = None  # None when the sample holds every frame

    @classmethod
    def of(cls, rows: np.ndarray) -> "Features":
        return cls(rows.mean(axis=0, dtype=np.float64), rows)


def measure_peers(
    measures: Sequence[str],
    real: Sequence[Dataset],
    others: Sequence[Dataset],
    *,
    compute: Compute | None = None,
) -> dict[str, dict[str, float]]:
    """Each other dataset's values, by measure, against the real frames pooled. Lower is closer."""
    check_peers(measures)
    for side in (real, *([dataset] for dataset in others)):
        if sum(len(dataset.frames) for dataset in side) < 2:
            names = ", ".join(dataset.name for dataset in side) or "The reference"
            raise SeddError(f"{names}: FID and its kin need at least 2 frames; add more.")
    inception = Inception(compute or Compute())
    reference = gather_features(real, inception)
    formulas = {"fid": fid, "kid": kid, "centre": centre_distance}
    values = {}
    for dataset in others:
        features = gather_features([dataset], inception)
        values[dataset.name] = {name: formulas[name](reference, features) for name in measures}
    return values


def has_peers() -> bool:
    return find_spec("torch_fidelity") is not None


def check_peers(measures: Sequence[str]) -> None:
    for name in measures:
        if name not in PEERS:
            raise SeddError(f"There is no measure named {name}: choose from {', '.join(PEERS)}.")
    if not has_peers():
        raise SeddError('FID and KID need the `peers` extra: pip install ".[peers]".')


def gather_features(datasets: Sequence[Dataset], inception: "Inception") -> Features:
    frames, total, products = 0, np.zeros(FEATURES), np.zeros((FEATURES, FEATURES))
    sample: list[np.ndarray] = []
    for dataset in datasets:
        wanted = set(stable_sample(dataset.frames, SAMPLED_FRAMES)["frame"])
        kept: dict[str, np.ndarray] = {}
        with progress_bar(f"{dataset.name}, Inception", len(dataset.frames)) as advance:
            for batch in batched(inception.features(dataset), 128):
                block = np.array([features for _, features in batch], np.float64)
                frames += len(block)
                total += block.sum(axis=0)
                products += block.T @ block
                kept |= {name: row.copy() for name, row in batch if name in wanted}
                advance(len(block))
        sample += [kept[name] for name in sorted(kept)]
    mean = total / frames
    if frames == len(sample):
        return Features(mean, np.array(sample))
    covariance = (products - frames * np.outer(mean, mean)) / (frames - 1)
    return Features(mean, np.array(sample), covariance)


def fid(real: Features, other: Features) -> float:
    from torch_fidelity.metric_fid import KEY_METRIC_FID, fid_statistics_to_metric

    samples = np.concatenate([real.sample, other.sample], dtype=np.float64)
    if real.covariance is None and other.covariance is None and len(samples) < FEATURES:
        # Few frames span a small subspace. FID is the same there, for seconds less of eigenvalues.
        basis = np.linalg.qr(samples.T).Q
        real, other = Features.of(real.sample @ basis), Features.of(other.sample @ basis)
    first, second = (
        {
            "mu": one.mean,
            "sigma": np.cov(one.sample.T) if one.covariance is None else one.covariance,
        }
        for one in (real, other)
    )
    return max(fid_statistics_to_metric(first, second, verbose=False)[KEY_METRIC_FID], 0.0)


def kid(real: Features, other: Features) -> float:
    from torch_fidelity.metric_kid import KEY_METRIC_KID_MEAN, kid_features_to_metric

    size = min(len(real.sample), len(other.sample), _KID_SUBSET)
    return kid_features_to_metric(
        torch.from_numpy(real.sample).double(),
        torch.from_numpy(other.sample).double(),
        kid_subset_size=size,
        kid_subsets=min(100, 2 * SAMPLED_FRAMES // size),  # more would only draw the same frames
        verbose=False,
    )[KEY_METRIC_KID_MEAN]


def centre_distance(real: Features, other: Features) -> float:
    return float(np.linalg.norm(real.mean - other.mean))


class Inception:
    """Gets what SEDD's own extraction gets: folded BatchNorm, channels-last and every core."""

    def __init__(self, compute: Compute) -> None:
        self._threads = compute.thread_count
        self._device = choose_device(compute.device)
        self._batch_frames = 16 if self._device.type == "cuda" else 2
        self._network = _network(self._device)

    def features(self, dataset: Dataset) -> Iterator[tuple[str, np.ndarray]]:
        """Each frame's name and its float32 (2048,) features."""
        batches = batched(read_frames(dataset.source, dataset.frames), self._batch_frames)
        for batch in map_on_cores(self._describe, batches, self._threads, 2 * self._threads):
            yield from batch

    def _describe(self, batch: list[Payload]) -> list[tuple[str, np.ndarray]]:
        pixels = torch.from_numpy(np.stack([_resized(payload) for payload in batch]))
        with torch.inference_mode():
            features = self._network(pixels.to(self._device).permute(0, 3, 1, 2) / 127.5 - 1)
        return list(zip((payload.frame for payload in batch), features.cpu().numpy(), strict=True))


def _network(device: torch.device) -> nn.Module:
    # Every `sedd compare` imports this module, and torchvision takes seconds to load.
    from torchvision.models.inception import BasicConv2d, Inception3

    file = hub_file(HUB_REPOSITORY, "check the network, or copy them into the Hugging Face cache")
    with torch.device("meta"):
        network = Inception3(aux_logits=False, init_weights=False)
    network.load_state_dict(load_file(file), assign=True)
    network.fc = nn.Identity()
    for block in [m for m in network.eval().modules() if isinstance(m, BasicConv2d)]:
        block.conv, block.bn = fuse_conv_bn_eval(block.conv, block.bn), nn.Identity()
    return network.to(device, memory_format=torch.channels_last)


def _resized(payload: Payload) -> np.ndarray:
    # Bilinear without antialiasing, as in the original FID.
    return cv2.resize(pixels_of(payload), (_SIDE, _SIDE))
