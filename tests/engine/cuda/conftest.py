"""These tests use the first card if there is one, and numba's simulator if not."""

import pytest

from blobwire.engine.backends import devices

pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    """numba's own variable would also swap its compiler out, for the rest of the process."""
    if not devices.gpus():
        monkeypatch.setattr(devices, "_cards", lambda: [devices.SIMULATED])
    return devices.find_gpu(0)
