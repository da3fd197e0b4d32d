"""Which GPUs there are, and which device a solver asks for. Without NVIDIA's driver this imports nothing heavy."""

from __future__ import annotations

import functools
import os
import sys
from ctypes import CDLL
from importlib.util import find_spec
from typing import NamedTuple

from ...proto.errors import BlobwireError
from ...proto.messages import SolverParameter
from ..log import log

CPU = "cpu"
SIMULATOR_VARIABLE = "NUMBA_ENABLE_CUDASIM"
LEAST_CAPABILITY = (7, 5)


class NoGpuError(BlobwireError):
    """Its message gives the cause and the remedy."""


class Gpu(NamedTuple):
    number: int
    name: str
    capability: tuple[int, int] = LEAST_CAPABILITY
    processors: int = 1
    memory: int = 0  # bytes
    is_simulated: bool = False

    @property
    def device(self) -> str:
        """As Net and Solver take it."""
        return f"cuda:{self.number}"

    def __str__(self) -> str:
        return f"GPU {self.number} ({self.name})"


SIMULATED = Gpu(0, "numba's simulator", is_simulated=True)


@functools.cache
def _cards() -> list[Gpu]:
    if sys.platform == "darwin":
        raise NoGpuError("Blobwire uses only NVIDIA's GPUs, which macOS does not support.")
    try:
        CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        remedy = "If this computer has an NVIDIA card, install its driver."
        raise NoGpuError(f"NVIDIA's driver is not installed. {remedy}") from error
    if not find_spec("numba_cuda"):
        raise NoGpuError('Blobwire\'s GPU packages are not installed. Add them with: pip install "blobwire[cuda]"')
    from .cuda.driver import survey

    if cards := survey():
        return cards
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        raise NoGpuError(f'NVIDIA\'s driver finds no card while CUDA_VISIBLE_DEVICES is "{visible}". Unset that.')
    raise NoGpuError("NVIDIA's driver finds no card. See what nvidia-smi says.")


def find_gpus() -> list[Gpu]:
    """Raises NoGpuError, to say why, if there are none."""
    if os.environ.get(SIMULATOR_VARIABLE) == "1":
        return [SIMULATED]
    return _cards()


def gpus() -> list[Gpu]:
    try:
        return find_gpus()
    except NoGpuError:
        return []


def find_gpu(number: int | str) -> Gpu:
    """One that can run nets."""
    if not str(number).strip().isdecimal():
        raise NoGpuError(f'A GPU is chosen by its number, such as 0, not by "{number}".')
    try:
        found = find_gpus()
    except NoGpuError as error:
        raise NoGpuError(f"There is no GPU to use. {error}") from error
    if int(number) >= len(found):
        raise NoGpuError(f"There is no GPU {number}. Choose among: {', '.join(map(str, found))}.")
    gpu = found[int(number)]
    if gpu.capability < LEAST_CAPABILITY:
        has, needs = ("{}.{}".format(*each) for each in (gpu.capability, LEAST_CAPABILITY))
        raise NoGpuError(f"{gpu} is too old: it has compute capability {has}, and Blobwire needs {needs}.")
    return gpu


def listed_gpus(text: str) -> list[Gpu]:
    """What Caffe's -gpu flag names: numbers with commas between them, or "all"."""
    if text.strip() == "all":
        find_gpu(0)  # to say why, if there is none
        return [find_gpu(each.number) for each in find_gpus()]
    return [find_gpu(number) for number in text.split(",")]


def solver_device(settings: SolverParameter) -> str:
    """As in Caffe's command, a solver without a solver_mode uses the CPU."""
    if not settings.HasField("solver_mode") or settings.solver_mode == settings.CPU:
        return CPU
    try:
        return find_gpu(settings.device_id).device
    except NoGpuError as error:
        log.warning("solver_mode is GPU, but training is on the CPU. %s", error)
        return CPU
