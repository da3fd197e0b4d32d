"""What is said when a GPU is missing or full. The driver's answers are scripted, so no card is needed."""

import ctypes

import numpy as np
import pytest
from cuda.bindings import driver as api

from blobwire.engine import BlobwireError, Net
from blobwire.engine.backends import devices
from blobwire.engine.backends.cuda import backend
from tests.engine.layers.nets import dense, inputs, parse_net

OK = api.CUresult.CUDA_SUCCESS
NET = inputs(x=(1024, 1024)) + dense("x", "y")


@pytest.fixture
def gpu(monkeypatch):
    """A driver with one card, in place of whatever this machine has. The test changes one of its answers."""

    def answer(name, *results):
        monkeypatch.setattr(api, name, lambda *arguments: results)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.sys, "platform", "linux")
    monkeypatch.setattr(devices, "_cards", devices._cards.__wrapped__)
    monkeypatch.setattr(backend, "_open", backend._open.__wrapped__)
    monkeypatch.setattr(devices, "CDLL", lambda name: None)
    answers = {"cuInit": (), "cuDriverGetVersion": (api.CUDA_VERSION,), "cuDeviceGetName": (b"Card\0\0",)}
    answers |= {"cuDeviceGetAttribute": (8,), "cuDeviceTotalMem": (2 << 30,), "cuCtxSetCurrent": ()}
    answers |= dict.fromkeys(("cuDeviceGetCount", "cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuStreamCreate"), (1,))
    for name, results in answers.items():
        answer(name, OK, *results)
    return answer


def refusal(device="cuda"):
    with pytest.raises(BlobwireError) as caught:
        Net(parse_net(NET), device=device).forward()
    return str(caught.value)


def test_no_driver(gpu, monkeypatch):
    monkeypatch.setattr(devices, "CDLL", lambda name: ctypes.CDLL("./no such library"))
    assert "driver is not installed. If this computer has an NVIDIA card, install its driver" in refusal()


def test_no_packages(gpu, monkeypatch):
    monkeypatch.setattr(devices, "find_spec", lambda name: None)
    assert 'pip install "blobwire[cuda]"' in refusal()


@pytest.mark.parametrize(
    ("call", "results", "message"),
    [
        ("cuInit", [api.CUresult.CUDA_ERROR_NO_DEVICE], "finds no card. See what nvidia-smi says"),
        ("cuInit", [api.CUresult.CUDA_ERROR_SYSTEM_DRIVER_MISMATCH], "restart the computer"),
        ("cuDriverGetVersion", [OK, 11040], "is for CUDA 11. Install one for CUDA"),
        ("cuDeviceGetAttribute", [OK, 6], "too old: it has compute capability 6.6"),
        ("cuDevicePrimaryCtxRetain", [api.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None], "memory. Close other programs"),
        ("cuMemAlloc", [api.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None], "lower batch_size"),
        ("cuMemAlloc", [api.CUresult.CUDA_ERROR_ECC_UNCORRECTABLE, None], "failed with CUDA_ERROR_ECC_UNCORRECTABLE"),
    ],
)
def test_the_cause_and_the_remedy_are_named(gpu, call, results, message):
    gpu(call, *results)
    assert message in refusal()


def test_cards_that_a_variable_hides(gpu, monkeypatch):
    gpu("cuInit", api.CUresult.CUDA_ERROR_NO_DEVICE)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES" in refusal()


def test_a_number_that_no_card_has(gpu):
    assert refusal("cuda:3") == "There is no GPU 3. Choose among: GPU 0 (Card)."
    assert 'not by "first"' in refusal("cuda:first")


def test_a_lack_of_page_locked_memory_is_not_blamed_on_the_card(gpu):
    gpu("cuMemAlloc", OK, 1)
    gpu("cuMemsetD32Async", OK)
    gpu("cuEventCreate", OK, 1)
    gpu("cuEventSynchronize", OK)
    gpu("cuMemHostAlloc", api.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None)
    device = backend.create().device
    device.release_with = lambda *_: None  # the real driver must not be given these handles
    with pytest.raises(BlobwireError, match="The computer is out of memory for copies to GPU 0"):
        device.allocate(2).send(np.ones(2, np.float32))
