"""Other measures of the gap, for comparison: FID, KID and the distance between feature centres."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import batched
from sedd_ops.base.progress import progress_bar
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.experiments.inception import FEATURES, Inception
from sedd_ops.style.compute import Compute
from sedd_ops.training.sample import stable_sample

PEERS = ("fid", "kid", "centre")
SAMPLED_FRAMES = 5000  # of a dataset, for KID. The other two need only sums.
_KID_SUBSET = 1000


@dataclass(frozen=True)
class Features:
    """All that the measures need of any number of frames, in bounded memory."""

    frames: int
    mean: np.ndarray
    covariance: np.ndarray
    sample: np.ndarray  # (frames or fewer, 2048)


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


def check_peers(measures: Sequence[str]) -> None:
    for name in measures:
        if name not in PEERS:
            raise SeddError(f"There is no measure named {name}: choose from {', '.join(PEERS)}.")
    if not find_spec("torch_fidelity"):
        raise SeddError('FID and KID need the `peers` extra: pip install ".[peers]".')


def gather_features(datasets: Sequence[Dataset], inception: Inception) -> Features:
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
    covariance = (products - frames * np.outer(mean, mean)) / (frames - 1)
    return Features(frames, mean, covariance, np.array(sample))


def fid(real: Features, other: Features) -> float:
    from torch_fidelity.metric_fid import KEY_METRIC_FID, fid_statistics_to_metric

    sides = [(side.mean, side.covariance) for side in (real, other)]
    samples = np.concatenate([real.sample, other.sample], dtype=np.float64)
    if real.frames + other.frames == len(samples) < FEATURES:
        # Few frames span a small subspace. FID is the same there, for seconds less of eigenvalues.
        basis = np.linalg.qr(samples.T).Q
        sides = [(mean @ basis, basis.T @ covariance @ basis) for mean, covariance in sides]
    first, second = ({"mu": mean, "sigma": covariance} for mean, covariance in sides)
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
