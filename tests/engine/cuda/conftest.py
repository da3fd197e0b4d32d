"""These tests use the first card if there is one. If not, numba's simulator with --slow, or else a quicker one."""

import pytest

from blobwire.engine.backends import devices
from blobwire.engine.backends.cuda import backend

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")


@pytest.fixture
def use_device(monkeypatch):
    return lambda device: monkeypatch.setattr(backend, "_open", lambda gpu: device)


@pytest.fixture(autouse=True)
def gpu(monkeypatch, pytestconfig, use_device):
    """numba's own variable would also swap its compiler out, for the rest of the process."""
    from tests.engine.cuda.taking_turns import TakingTurns

    if not devices.gpus():
        monkeypatch.setattr(devices, "_cards", lambda: [devices.SIMULATED])
        if not pytestconfig.getoption("--slow"):
            use_device(TakingTurns())
    return devices.find_gpu(0)
