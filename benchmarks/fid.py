"""FID as torch-fidelity computes it: `python -m benchmarks.fid WEIGHTS REAL OTHER`.

Its own weights lie on GitHub, so the same network is timed with torchvision's ImageNet weights.
"""

import sys
from pathlib import Path

import torch
import torch_fidelity
from safetensors.torch import load_file
from torch_fidelity.utils import create_feature_extractor, extract_featuresdict_from_input_id

NETWORK = "inception-v3-compat"


def write_weights(file: Path) -> Path:
    from sedd_ops.studies.peers import HUB_REPOSITORY
    from sedd_ops.style.weights import hub_file

    weights = load_file(hub_file(HUB_REPOSITORY, "check the network"))
    # FID stops before the classifier, whose shape differs.
    torch.save(weights | {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}, file)
    return file


def load_network(weights: Path) -> torch.nn.Module:
    return create_feature_extractor(NETWORK, ["2048"], **_options(weights))


def extract_features(network: torch.nn.Module, weights: Path, folder: Path) -> None:
    extract_featuresdict_from_input_id(1, network, input1=str(folder), **_options(weights))


def _options(weights: Path) -> dict[str, object]:
    return {
        "feature_extractor_weights_path": str(weights),
        "samples_find_deep": True,
        "samples_resize_and_crop": 299,  # frames of several sizes cannot be batched otherwise
        "batch_size": 8,  # faster on a CPU than its default of 64
        "cuda": False,
        "cache": False,
        "verbose": False,
    }


if __name__ == "__main__":
    weights, real, other = sys.argv[1:]
    options = _options(Path(weights))
    print(torch_fidelity.calculate_metrics(input1=real, input2=other, fid=True, **options))
