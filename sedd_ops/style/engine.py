"""Running a featurizer on crops, on the device and in the precision that suit the machine."""

import copy

import numpy as np
import torch

from sedd_ops.errors import SeddError
from sedd_ops.style.compute import Compute
from sedd_ops.style.featurizer import Featurizer


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SeddError(f'PyTorch finds no device "{name}" here: set device = "auto".')
    return device


class Engine:
    """Safe to call from several threads at once."""

    def __init__(self, featurizer: Featurizer, compute: Compute) -> None:
        self.device = choose_device(compute.device)
        # A few frames' maps stay in a core's cache; a GPU wants fewer, larger calls.
        self.batch_frames = compute.batch_frames or (8 if self.device.type == "cuda" else 2)
        self._featurizer = copy.deepcopy(featurizer).to(self.device)
        self._bfloat16 = compute.precision == "bfloat16"

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """uint8 (N, S, S, 3) to float16 Gram vectors (N, 2080)."""
        with torch.inference_mode():
            images = torch.from_numpy(crops).to(self.device).permute(0, 3, 1, 2) / 255
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
                maps = self._featurizer.trunk(images)
            return self._featurizer.describe(maps.float()).half().cpu().numpy()
