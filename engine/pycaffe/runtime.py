"""What pycaffe keeps for the whole process: the device, the random numbers and the log."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...proto.errors import BlobwireError
from ..backends.devices import CPU, NoGpuError, find_gpu, find_gpus, gpus
from ..layers import layer_types
from ..log import log as _log
from ..problems import CodeError
from ..random_stream import RandomStream
from ..runs.caffe_log import CaffeFormatter, glog_level


@dataclass
class Settings:
    random: RandomStream = field(default_factory=RandomStream)
    wants_gpu: bool = False
    gpu: int = 0
    solver_count: int = 1
    solver_rank: int = 0

    @property
    def device(self) -> str:
        return find_gpu(self.gpu).device if self.wants_gpu and gpus() else CPU


settings = Settings()


class CaffeError(BlobwireError, RuntimeError):
    """Raised where Caffe raises a RuntimeError, and where it aborts."""


@contextlib.contextmanager
def as_caffe_errors() -> Iterator[None]:
    """An exception in a Python layer reaches the script as it was raised."""
    try:
        yield
    except BlobwireError as error:
        cause = error.__cause__
        if isinstance(error, CodeError) and cause is not None and not isinstance(cause, BlobwireError):
            raise cause from None
        raise CaffeError(str(error)).with_traceback(None) from None


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


_handler = _StandardError()
_handler.setFormatter(CaffeFormatter())


def init_log(level: int | None = None, stderr: bool = True) -> None:
    """Log from glog's `level` up: 0 for information, 1 for warnings, 2 for errors."""
    if level is None:
        given = os.environ.get("GLOG_minloglevel", "")  # noqa: SIM112
        level = int(given) if given.isdecimal() else 0
    _handler.setLevel(glog_level(level if stderr else max(level, 2)))
    _log.setLevel(logging.INFO)
    _log.addHandler(_handler)
    _log.propagate = False  # or a script that sets up logging of its own would see each line twice


def start_log() -> None:
    if not _log.handlers:
        init_log()


def log(message: str) -> None:
    start_log()
    _log.info("%s", message)


def set_mode_cpu() -> None:
    settings.wants_gpu = False


def set_mode_gpu() -> None:
    """For nets and solvers made from now on. Without a GPU they use the CPU."""
    was_wanted, settings.wants_gpu = settings.wants_gpu, True
    try:
        find_gpus()
    except NoGpuError as error:
        if not was_wanted:
            start_log()
            _log.warning("The script asks for a GPU, but there is none to use: running on the CPU. %s", error)


def set_device(device_id: int) -> None:
    settings.gpu = device_id


def set_random_seed(seed: int) -> None:
    settings.random.seed(int(seed))


def layer_type_list() -> list[str]:
    return sorted(layer_types())


def has_nccl() -> bool:
    return False


def set_multiprocess(is_multiprocess: bool) -> None:
    """It matters only with NCCL."""


def set_solver_count(count: int) -> None:
    settings.solver_count = count


def solver_count() -> int:
    return settings.solver_count


def set_solver_rank(rank: int) -> None:
    settings.solver_rank = rank


def solver_rank() -> int:
    return settings.solver_rank


class Timer:
    def __init__(self) -> None:
        self._started: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        if self._started is None:
            self._started = time.perf_counter()

    def stop(self) -> None:
        if self._started is not None:
            self._seconds, self._started = time.perf_counter() - self._started, None

    @property
    def ms(self) -> float:
        self.stop()
        return 1000 * self._seconds
