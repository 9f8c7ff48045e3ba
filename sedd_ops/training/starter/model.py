"""The shipped head, joined to the ImageNet trunk that it was trained on."""

from collections.abc import Mapping

import safetensors.torch
import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.style.featurizer import Featurizer, default_featurizer
from sedd_ops.style.head import load_head
from sedd_ops.style.model import StyleModel
from sedd_ops.training.starter import STARTER_HEAD


def starter_model(trunk_weights: Mapping[str, torch.Tensor]) -> StyleModel:
    return starter_for(default_featurizer(trunk_weights))


def starter_for(featurizer: Featurizer) -> StyleModel:
    with safetensors.safe_open(STARTER_HEAD, "pt") as file:
        settings, weights = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if settings["featurizer"] != featurizer.id:
        raise SeddError(
            "The starter model needs torchvision's IMAGENET1K_V1 weights for ResNet-18, and these "
            'are others: use those, or add a training dataset and set start = "scratch".'
        )
    bandwidth = float(weights.pop("bandwidth"))
    return StyleModel(featurizer, load_head(weights), bandwidth, "default", lineage="starter")


def head_file(model: StyleModel) -> bytes:
    """A model in the starter's form: its head alone, in half precision."""
    weights = {**model.head.state_dict(), "bandwidth": torch.tensor(model.bandwidth)}
    halved = {name: tensor.half().contiguous() for name, tensor in weights.items()}
    return safetensors.torch.save(halved, metadata={"featurizer": model.featurizer.id})
