"""Running a featurizer on crops, on the device and in the precision that suit the machine."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence

import cv2
import numpy as np
import torch

from sedd_ops.base.parallel import Item, Result, keep_freed_memory, map_ahead
from sedd_ops.style.compute import Compute
from sedd_ops.style.cropping import JpegCrops
from sedd_ops.style.devices import choose_device, choose_dtype, own_stream
from sedd_ops.style.fast_trunk import SIDE_MULTIPLE, FastTrunk, Layer
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.gpu_jpeg import cut_jpegs

__all__ = ["Engine", "choose_device", "map_on_cores"]

# A few frames' maps stay in a core's cache; a GPU wants fewer, larger calls.
_BATCH_FRAMES = {"cpu": 2, "cuda": 64}


def map_on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """`map_ahead` with the libraries' own pools idle: an item per core beats all cores on one."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield from map_ahead(
            function,
            items,
            threads=threads,
            ahead=ahead,
            initializer=lambda: torch.set_num_threads(1),
        )
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)


class Engine:
    """Turns crops into Gram vectors. It is safe to call from several threads at once."""

    def __init__(self, featurizer: Featurizer, compute: Compute) -> None:
        keep_freed_memory()
        self.device = choose_device(compute.device)
        self.dtype = choose_dtype(compute.precision, self.device)
        self.batch_frames = compute.batch_frames or _BATCH_FRAMES[self.device.type]
        self._batch_crops = self.batch_frames * len(featurizer.views.zones)
        self._size, self._describe = featurizer.views.size, featurizer.describe
        with own_stream(self.device):
            self._trunk = self._prepare_trunk(featurizer)

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """uint8 (N, S, S, 3) to float16 Gram vectors (N, 2080)."""
        with own_stream(self.device):
            return self._grams(torch.from_numpy(crops))

    def from_jpegs(self, jpegs: Sequence[JpegCrops]) -> np.ndarray:
        """The Gram vectors of all these files' crops, in order. The GPU decodes them."""
        with own_stream(self.device):
            return self._grams(cut_jpegs(jpegs, self._size, self.device))

    @torch.inference_mode()
    def _grams(self, crops: torch.Tensor) -> np.ndarray:
        batches = (batch.to(self.device) for batch in crops.split(self._batch_crops))
        return torch.cat([self._describe(self._trunk(b)).half() for b in batches]).cpu().numpy()

    def _prepare_trunk(self, featurizer: Featurizer) -> Layer:
        if self._size % SIDE_MULTIPLE == 0:
            return FastTrunk(featurizer.trunk, self._size, self.dtype, self.device)
        trunk = copy.deepcopy(featurizer.trunk).to(self.device)
        return lambda crops: trunk(crops.permute(0, 3, 1, 2) / 255)
