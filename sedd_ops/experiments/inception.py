"""Inception-v3's pooled features, which FID, KID and the centre distance share."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sedd_ops.base.parallel import batched
from sedd_ops.datasets.dataset import Dataset
from sedd_ops.datasets.reading import Payload, pixels_of, read_frames
from sedd_ops.style.compute import Compute
from sedd_ops.style.engine import choose_device, map_on_cores
from sedd_ops.style.weights import hub_file

# torchvision's ImageNet weights. Published FIDs use TensorFlow's of 2015, so values differ.
HUB_REPOSITORY = "timm/inception_v3.tv_in1k"
FEATURES = 2048
_SIDE = 299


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
