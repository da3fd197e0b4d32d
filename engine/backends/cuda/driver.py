"""Calling NVIDIA's driver, and asking it which cards there are."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver as api

from ....proto.errors import BlobwireError
from ..devices import Gpu, NoGpuError

MAIN = api.CUstream(api.CU_STREAM_LEGACY)
_LEAST_DRIVERS = {12: 525, 13: 580}  # by CUDA release


class DriverError(BlobwireError):
    def __init__(self, status: Any) -> None:
        self.status = status
        remedy = "Start Blobwire again; if that does not help, check the card with nvidia-smi, or use the CPU."
        super().__init__(f"The GPU failed with {status.name}. {remedy}")


def call(function: Callable[..., tuple], *arguments: object) -> Any:
    """Gives the function's one result, or a list of several."""
    status, *results = function(*arguments)
    if status:
        raise DriverError(status)
    return results[0] if len(results) == 1 else results


def is_on(variable: str) -> bool:
    return os.environ.get(variable) == "1"


def survey() -> list[Gpu]:
    try:
        call(api.cuInit, 0)
    except DriverError as error:
        if error.status == api.CUresult.CUDA_ERROR_NO_DEVICE:
            return []
        remedy = "See what nvidia-smi says; after an update of the driver, restart the computer."
        raise NoGpuError(f"NVIDIA's driver does not start ({error.status.name}). {remedy}") from error
    has, needs = call(api.cuDriverGetVersion) // 1000, api.CUDA_VERSION // 1000
    if has < needs:
        release = f", which is release {_LEAST_DRIVERS[needs]} or later" if needs in _LEAST_DRIVERS else ""
        raise NoGpuError(f"NVIDIA's driver is for CUDA {has}. Install one for CUDA {needs}{release}.")
    return [_described(number) for number in range(call(api.cuDeviceGetCount))]


def _described(number: int) -> Gpu:
    device = call(api.cuDeviceGet, number)
    major, minor, processors = (
        call(api.cuDeviceGetAttribute, getattr(api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
        for name in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
    )
    name = call(api.cuDeviceGetName, 256, device).partition(b"\0")[0].decode(errors="replace")
    return Gpu(number, name, (major, minor), processors, call(api.cuDeviceTotalMem, device))
