"""A trained style model, and the self-contained file that holds one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import nn

from sedd_ops.base.errors import SeddError
from sedd_ops.base.hashing import checksum
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.head import DefaultHead, SigmoidHead, load_head
from sedd_ops.style.parts import split_gap
from sedd_ops.style.trunk import Trunk
from sedd_ops.style.views import Views

MODEL_FORMAT = 2
_FRAMES_A_PASS = 512
# Training never moved a head's `centre`, so this checksum of it marks all that descends from the
# starter of release 0.1.0.
_NON_COMMERCIAL_CENTRE = "216d58d679909476"

Lineage = Literal["starter", "scratch", "non-commercial starter"]


@dataclass(frozen=True, eq=False)
class StyleModel:
    featurizer: Featurizer
    head: nn.Module  # (..., 2080) to (..., 64)
    bandwidth: float  # sigma of SEDD2's kernel, exp(-d^2 / 2 sigma^2)
    recipe: str
    trained_on: frozenset[str] = frozenset()  # checksums of frames that no score may use
    lineage: Lineage = "scratch"  # what the model descends from
    # How much lower the reference's own frames score than its camera's other drives would.
    optimism: float = 0.0
    base: str = ""  # `base_id`, where that is not the model's own id

    def __post_init__(self) -> None:
        self.head.requires_grad_(False)

    @cached_property
    def id(self) -> str:
        return checksum(self.to_bytes())[:16]

    @property
    def base_id(self) -> str:
        """Names the model apart from any fit to a reference.

        A fitted model's `id` differs between processors, as Gram vectors do in their last bits.
        """
        return self.base or self.id

    @property
    def notice(self) -> str:
        """A sentence to show wherever the model is named, or nothing."""
        if self.lineage != "non-commercial starter":
            return ""
        return (
            "This model descends from the starter of SEDD 0.1.0, which is for non-commercial use "
            "only (CC BY-NC-SA 4.0)."
        )

    def split_gap(self, offset: np.ndarray) -> dict[str, float]:
        """The rendering, camera and damage parts of the gap between two mean embeddings.

        `offset` is the candidate's mean less the reference's. Its length is close to
        hypot(rendering + damage, camera). A model without parts gives an empty dictionary.
        """
        return split_gap(offset) if isinstance(self.head, DefaultHead) else {}

    def embed_crops(self, grams: np.ndarray) -> np.ndarray:
        """(frames, crops, 2080) to float32 (frames, crops, 64)."""
        device = next(self.head.parameters()).device
        parts = np.split(grams, range(_FRAMES_A_PASS, len(grams), _FRAMES_A_PASS))
        inputs = (torch.tensor(part, device=device).float() for part in parts)
        return np.concatenate([self.head(part).cpu().numpy() for part in inputs])

    def embed(self, grams: np.ndarray) -> np.ndarray:
        """A frame's embedding is the mean over its crops: float32 (frames, 64)."""
        return self.embed_crops(grams).mean(axis=-2)

    def to_bytes(self) -> bytes:
        """Safetensors with the trunk, the head and, as a tensor of JSON text, the settings."""
        settings = {
            "format": 1,
            "recipe": self.recipe,
            "bandwidth": self.bandwidth,
            "gram_form": self.featurizer.form,
            "crop_size": self.featurizer.views.size,
            "crop_zones": self.featurizer.views.zones,
            "trained_on": sorted(self.trained_on),
        }
        if isinstance(self.head, DefaultHead):  # the other heads keep format 1, and so their ids
            settings |= {
                "format": MODEL_FORMAT,
                "lineage": self.lineage,
                "optimism": self.optimism,
                "base": self.base,
            }
        tensors = {"settings": torch.tensor(np.frombuffer(json.dumps(settings).encode(), np.uint8))}
        parts = {"trunk": self.featurizer.trunk.weights, "head": self.head.state_dict()}
        for part, weights in parts.items():
            tensors |= {
                f"{part}.{name}": value.cpu().contiguous() for name, value in weights.items()
            }
        return safetensors.torch.save(tensors)

    @classmethod
    def from_bytes(cls, content: bytes) -> "StyleModel":
        try:
            return cls._from_tensors(safetensors.torch.load(content))
        except (SafetensorError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise SeddError(
                "The model file is damaged or is not a SEDD model: copy it again, or retrain."
            ) from error

    @classmethod
    def _from_tensors(cls, tensors: Mapping[str, torch.Tensor]) -> "StyleModel":
        settings = json.loads(tensors["settings"].numpy().tobytes())
        if settings["format"] > MODEL_FORMAT:
            raise SeddError(
                f"The model file has format {settings['format']}, and this version of SEDD reads "
                f"up to {MODEL_FORMAT}: upgrade SEDD."
            )
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("weights are not finite")
        views = Views.of(settings["crop_size"], settings["crop_zones"])
        featurizer = Featurizer(Trunk(_part(tensors, "trunk.")), views, settings["gram_form"])
        head = load_head(_part(tensors, "head."))
        return cls(
            featurizer,
            head,
            settings["bandwidth"],
            settings["recipe"],
            frozenset(settings["trained_on"]),
            settings.get("lineage") or _unrecorded_lineage(head),
            settings.get("optimism", 0.0),
            settings.get("base", ""),
        )


def _unrecorded_lineage(head: nn.Module) -> Lineage:
    if isinstance(head, SigmoidHead):
        centre = checksum(head.centre.numpy().tobytes())
        if centre.startswith(_NON_COMMERCIAL_CENTRE):
            return "non-commercial starter"
    return "scratch"


def _part(tensors: Mapping[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}
