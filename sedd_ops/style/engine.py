"""Running a featurizer on crops, on the device and in the precision that suit the machine."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import cv2
import numpy as np
import torch

from sedd_ops.base.errors import SeddError
from sedd_ops.base.parallel import Item, Result, map_ahead
from sedd_ops.style.compute import Compute
from sedd_ops.style.featurizer import Featurizer
from sedd_ops.style.winograd import WinogradConv


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SeddError(f'PyTorch finds no device "{name}" here: set device = "auto".')
    return device


def map_on_cores(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """One item a core beats all cores on one item, so the libraries' own pools stay idle."""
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
    """Safe to call from several threads at once."""

    def __init__(self, featurizer: Featurizer, compute: Compute) -> None:
        # glibc returns freed blocks to the system until it has seen a larger one freed. Without
        # this, faulting the same pages in again for each layer costs a quarter of the time.
        np.empty(30 * 2**20, np.uint8)
        self.device = choose_device(compute.device)
        # A few frames' maps stay in a core's cache; a GPU wants fewer, larger calls.
        self.batch_frames = compute.batch_frames or (8 if self.device.type == "cuda" else 2)
        self._batch_crops = self.batch_frames * len(featurizer.views.zones)
        self._featurizer = copy.deepcopy(featurizer).to(self.device)
        # Emulated bfloat16 is far slower than float32, and a GPU waits for the decoders anyway.
        is_fast = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        self._bfloat16 = compute.precision == "bfloat16" or (
            compute.precision == "auto" and is_fast
        )
        is_avx2 = self.device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX2"
        if is_avx2 and not self._bfloat16 and featurizer.views.size % 16 == 0:
            convs = self._featurizer.trunk.convs
            for number in range(1, len(convs)):
                convs[number] = WinogradConv(cast(torch.nn.Conv2d, convs[number]))

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """uint8 (N, S, S, 3) to float16 Gram vectors (N, 2080)."""
        with torch.inference_mode():
            batches = torch.from_numpy(crops).split(self._batch_crops)
            return torch.cat([self._describe(batch) for batch in batches]).cpu().numpy()

    def _describe(self, crops: torch.Tensor) -> torch.Tensor:
        # The stem stays in float32: bfloat16 would round away the noise that tells a camera.
        maps = self._featurizer.trunk.stem(crops.to(self.device).permute(0, 3, 1, 2) / 255)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16):
            maps = self._featurizer.trunk.blocks(maps)
        return self._featurizer.describe(maps.float()).half()
