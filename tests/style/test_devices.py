import pytest
import torch

from sedd_ops import SeddError
from sedd_ops.style.devices import choose_device, choose_dtype

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def cards(monkeypatch):
    """Pretend to have GPUs, each of which PyTorch either can or cannot run on."""

    def install(*supported):
        real_ones = torch.ones

        def ones(*shape, device):
            if not supported[device.index or 0]:
                raise RuntimeError(f"{NO_KERNEL}\nFor debugging consider passing...")
            return real_ones(*shape)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(supported))
        monkeypatch.setattr(torch, "ones", ones)

    choose_device.cache_clear()
    yield install
    choose_device.cache_clear()


@pytest.mark.parametrize(("supported", "chosen"), [([False, True], "cuda:1"), ([False], "cpu")])
def test_auto_passes_over_a_card_that_pytorch_cannot_run_on(cards, caplog, supported, chosen):
    cards(*supported)
    assert choose_device("auto") == torch.device(chosen)
    assert f"cuda:0 is not used, because PyTorch cannot run on it: {NO_KERNEL}" in caplog.text


def test_naming_such_a_card_is_an_error(cards):
    cards(False)
    with pytest.raises(SeddError, match="no kernel image"):
        choose_device("cuda")


def test_a_missing_gpu_is_an_error_and_not_a_silent_fallback():
    with pytest.raises(SeddError, match="no device"):
        choose_device("cuda:99")


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_auto_takes_bfloat16_only_on_a_cpu_with_instructions_for_it(has_bfloat16, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    found = {"avx512_bf16": has_bfloat16}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: found, raising=False)
    assert (choose_dtype("auto", torch.device("cpu")) == torch.bfloat16) == has_bfloat16
    assert choose_dtype("auto", torch.device("cuda")) == torch.float32
    assert choose_dtype("float32", torch.device("cpu")) == torch.float32
