"""Decoding JPEGs on a GPU, to the pixels that the CPU's decoder gives.

nvJPEG passes over damage in silence, so only files that `preview_jpeg` has read whole come here.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import simplejpeg
import torch

from sedd_ops.style.cropping import JpegCrops
from sedd_ops.style.devices import own_stream

log = logging.getLogger(__name__)

# A100, H100 and B200. Other cards decode on one CPU thread, which is slower than all cores.
_HARDWARE_DECODERS = {(8, 0), (9, 0), (10, 0)}
_LARGEST_MEAN_ERROR = 0.3  # in grey levels


@cache
def decodes_jpegs(device: torch.device) -> bool:
    """Whether this GPU has a JPEG decoder, and a test picture comes out of it as on the CPU."""
    if torch.cuda.get_device_capability(device) not in _HARDWARE_DECODERS:
        return False
    picture = np.random.default_rng(0).integers(64, 192, (131, 131, 3), np.uint8)
    content = simplejpeg.encode_jpeg(picture, quality=95, colorsubsampling="420")
    try:
        with own_stream(device):
            whole = JpegCrops(content, np.zeros((1, 2), int))
            pixels = _cut_on_device([whole], len(picture), device).cpu().numpy()
    except (ImportError, RuntimeError) as error:
        log.info("JPEGs are decoded on the CPU, because torchvision cannot use nvJPEG: %s", error)
        return False
    error_size = np.abs(pixels.astype(int) - simplejpeg.decode_jpeg(content)).mean()
    if error_size > _LARGEST_MEAN_ERROR:
        log.info("JPEGs are decoded on the CPU, because this nvJPEG gives other pixels.")
    return bool(error_size <= _LARGEST_MEAN_ERROR)


def cut_jpegs(jpegs: Sequence[JpegCrops], size: int, device: torch.device) -> torch.Tensor:
    """uint8 (all crops, size, size, 3), on the device."""
    try:
        return _cut_on_device(jpegs, size, device)
    except RuntimeError as error:  # one file that nvJPEG does not support fails its whole batch
        log.debug("A batch of JPEGs is decoded on the CPU: %s", error)
    crops = []
    for content, corners in jpegs:
        pixels = simplejpeg.decode_jpeg(content)
        crops += [pixels[top : top + size, left : left + size] for top, left in corners]
    return torch.from_numpy(np.stack(crops)).to(device)


def _cut_on_device(jpegs: Sequence[JpegCrops], size: int, device: torch.device) -> torch.Tensor:
    images = _decode([jpeg.content for jpeg in jpegs], device)
    corners = torch.from_numpy(np.stack([jpeg.corners for jpeg in jpegs])).to(device)
    lines = corners[..., None] + torch.arange(-1, size + 1, device=device)  # with a margin of 1
    by_shape = defaultdict(list)
    for number, image in enumerate(images):
        by_shape[image.shape].append(number)
    windows = images[0].new_empty(*corners.shape[:2], size + 2, size + 2, 3)
    for (_, height, width), numbers in by_shape.items():
        frames = torch.stack([images[number] for number in numbers]).permute(0, 2, 3, 1)
        chosen = torch.tensor(numbers, device=device)
        rows = lines[chosen, :, 0, :, None].clamp(0, height - 1)
        columns = lines[chosen, :, 1, None, :].clamp(0, width - 1)
        each = torch.arange(len(numbers), device=device).view(-1, 1, 1, 1)
        windows[chosen] = frames[each, rows, columns]
    return _interpolate_chroma(windows.flatten(0, 1), lines[:, :, 1, 1:-1].flatten(0, 1))


def _decode(contents: list[bytes], device: torch.device) -> list[torch.Tensor]:
    """uint8 (3, height, width) each."""
    from torchvision.io import decode_jpeg  # slow to import

    files = [torch.frombuffer(bytearray(content), dtype=torch.uint8) for content in contents]
    return decode_jpeg(files, device=device)


def _interpolate_chroma(windows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
    """From RGB windows (N, S + 2, S + 2, 3) whose colour is repeated, to libjpeg's (N, S, S, 3).

    A 4:2:0 file has one colour per 2 x 2 pixels. nvJPEG repeats it and libjpeg interpolates it,
    and a style model tells the two apart. `columns` (N, S) are the places in the frame.
    """
    red, green, blue = windows.float().unbind(dim=-1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    chroma = torch.stack([(blue - luma) / 1.772, (red - luma) / 1.402]).round()
    # On repeated samples, the filter (1, 2, 1) is linear interpolation.
    chroma = chroma[:, :, :-2] + 2 * chroma[:, :, 1:-1] + chroma[:, :, 2:]
    chroma = chroma[..., :-2] + 2 * chroma[..., 1:-1] + chroma[..., 2:]
    half = 8 - columns[:, None] % 2  # libjpeg rounds a tie up in even columns, down in odd ones
    blueness, redness = ((chroma + half) / 16).floor()
    shifts = [1.402 * redness, -0.344136 * blueness - 0.714136 * redness, 1.772 * blueness]
    pixels = luma[:, 1:-1, 1:-1, None].round() + torch.stack(shifts, dim=-1).round()
    return pixels.clamp(0, 255).byte()
