"""Choosing a device and a precision, and sharing a GPU among threads."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from queue import SimpleQueue

import torch
from torch.nn import functional

from sedd_ops.base.errors import SeddError

log = logging.getLogger(__name__)

GPU_STREAMS = 3  # one batch decodes, one runs the trunk, and one is on its way back


@cache
def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the first GPU that this PyTorch can use, else the CPU."""
    if name == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        for index in range(gpus):
            gpu = torch.device("cuda", index)
            fault = _gpu_fault(gpu)
            if fault is None:
                return gpu
            log.warning("%s is not used, because PyTorch cannot run on it: %s", gpu, fault)
        return torch.device("cpu")
    gpu = torch.device(name)
    if (gpu.index or 0) >= gpus:
        raise SeddError(f'PyTorch finds no device "{name}" here: choose "auto" or "cpu".')
    if fault := _gpu_fault(gpu):
        raise SeddError(
            f'PyTorch cannot run on "{name}" ({fault}): free its memory, install a build of '
            'PyTorch that supports this card, or choose the device "cpu".'
        )
    return gpu


def _gpu_fault(gpu: torch.device) -> str | None:
    """Why a tiny convolution fails. A card is "available" even if PyTorch has no code for it."""
    try:
        ones = torch.ones(1, 8, 3, 3, device=gpu)
        functional.conv2d(ones, ones).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The trunk's number format. "auto" takes bfloat16 on a CPU with instructions for it."""
    if precision == "auto":
        # Emulated bfloat16 is far slower than float32, and a GPU waits for the decoders anyway.
        return torch.bfloat16 if device.type == "cpu" and _has_bfloat16() else torch.float32
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def _has_bfloat16() -> bool:
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    # Older releases of PyTorch have no public way to ask.
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16"))


@contextmanager
def own_stream(device: torch.device) -> Iterator[None]:
    """Run on a CUDA stream that no other thread uses meanwhile, and finish its work on leaving.

    Waiting for one of a few streams also bounds the GPU's memory, however many threads call.
    """
    if device.type != "cuda":
        yield
        return
    idle = _idle_streams(device)
    stream = idle.get()
    try:
        with torch.cuda.stream(stream):
            yield
        stream.synchronize()
    finally:
        idle.put(stream)


@cache
def _idle_streams(device: torch.device) -> SimpleQueue[torch.cuda.Stream]:
    idle: SimpleQueue[torch.cuda.Stream] = SimpleQueue()
    for _ in range(GPU_STREAMS):
        idle.put(torch.cuda.Stream(device))
    return idle
