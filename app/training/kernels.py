"""Gets the engine ready while the user looks around. Compiling holds the GIL, so a child process does it."""

import importlib
import multiprocessing
import threading
from contextlib import suppress
from multiprocessing.process import BaseProcess

from PySide6.QtCore import QObject, Signal

from ...engine.backends.warm_up import is_warm
from ...engine.spawning import safe_imports
from .compiler import compile_kernels
from .threads import Job, Worker


class KernelCache(QObject):
    progressed = Signal()

    def __init__(self, engine: Worker) -> None:
        super().__init__(engine)
        self.engine = engine
        self.progress: tuple[int, int] | None = None  # done and total, while kernels are being compiled
        self._child: BaseProcess | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def fill(self) -> None:
        """Jobs that are submitted after this wait for it."""
        self.engine.submit(Job(self._fill, self._show, lambda message: self._show(None)))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._child:
            self._child.kill()  # numba renames a finished cache file into place, so none is left half written
            self._child.join()

    def _fill(self) -> None:
        context = multiprocessing.get_context("spawn")
        reports, theirs = context.Pipe(duplex=False)
        with theirs, self._lock:
            if self._is_closed:
                return
            if not is_warm():
                self.engine.courier.post(self._show, (0, 0))
                self._child = context.Process(target=compile_kernels, args=(theirs,), name="kernel cache")
                with safe_imports():
                    self._child.start()
        importlib.import_module("...engine.backends.cpu.backend", __package__)
        with reports, suppress(EOFError, OSError):
            while True:
                self.engine.courier.post(self._show, reports.recv())

    def _show(self, progress: tuple[int, int] | None) -> None:
        self.progress = progress
        self.progressed.emit()
