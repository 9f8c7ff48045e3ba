"""ImageNet weights for ResNet-18, from Hugging Face or from a file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum

if TYPE_CHECKING:
    import torch

# torchvision's IMAGENET1K_V1, which the paper uses.
HUB_REPOSITORY = "timm/resnet18.tv_in1k"
HUB_FILE = "model.safetensors"

_NORM_VALUES = ("weight", "bias", "running_mean", "running_var")
TRUNK_LAYERS = (
    ("conv1", "bn1"),
    *((f"layer1.{block}.conv{n}", f"layer1.{block}.bn{n}") for block in (0, 1) for n in (1, 2)),
)
TRUNK_SHAPES = {
    **{f"{conv}.weight": (64, 64, 3, 3) for conv, _ in TRUNK_LAYERS},
    **{f"{norm}.{value}": (64,) for _, norm in TRUNK_LAYERS for value in _NORM_VALUES},
    "conv1.weight": (64, 3, 7, 7),
}


def load_resnet_weights(path: str | None = None) -> dict[str, "torch.Tensor"]:
    """The whole network, under torchvision's names."""
    import torch
    from safetensors.torch import load_file

    file = _weights_file(path)
    try:
        if file.suffix == ".safetensors":
            weights = load_file(file)
        else:
            weights = torch.load(file, map_location="cpu", weights_only=True)
        fits = all(weights[name].shape == shape for name, shape in TRUNK_SHAPES.items())
    except Exception as error:
        raise _unusable(file) from error
    if not fits:
        raise _unusable(file)
    return dict(weights)


def load_trunk_weights(path: str | None = None) -> dict[str, "torch.Tensor"]:
    """The layers up to `layer1`."""
    weights = load_resnet_weights(path)
    return {name: weights[name].float() for name in TRUNK_SHAPES}


def weights_checksum(path: str | None = None) -> str:
    """Names the weights without loading them, or torch."""
    file = _weights_file(path)
    try:
        return checksum(file.read_bytes())
    except OSError as error:
        raise _unusable(file) from error


def _weights_file(path: str | None) -> Path:
    path = path or os.environ.get("SEDD_WEIGHTS")
    remedy = f"check the network, or download {HUB_FILE} elsewhere and name it in SEDD_WEIGHTS"
    return Path(path).expanduser() if path else hub_file(HUB_REPOSITORY, remedy)


def _unusable(file: Path) -> SeddError:
    cause = "does not hold ResNet-18 weights" if file.exists() else "does not exist"
    return SeddError(
        f"{file} {cause}: name torchvision's .pth file or {HUB_FILE} of {HUB_REPOSITORY}."
    )


def hub_file(repository: str, remedy: str) -> Path:
    """The repository's weights, from Hugging Face's cache or else downloaded into it."""
    from huggingface_hub.constants import HF_HUB_CACHE

    # The hub's client would put the network, or at least its slow import, on every run's path.
    folder = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    with suppress(OSError):
        revision = (folder / "refs" / "main").read_text().strip()
        cached = folder / "snapshots" / revision / HUB_FILE
        if cached.is_file():
            return cached
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, HUB_FILE))
    except Exception as error:
        raise SeddError(
            f"The weights {repository} could not be fetched from Hugging Face: {remedy}."
        ) from error
