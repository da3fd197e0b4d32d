"""Gets the engine ready while the user looks around. Compiling holds the GIL, so a child process does it."""

import importlib
import multiprocessing
import signal
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from PySide6.QtCore import QObject, Signal

from .threads import Job, Worker


class KernelCache(QObject):
    progressed = Signal()

    def __init__(self, engine: Worker) -> None:
        super().__init__(engine)
        self.engine = engine
        self.progress: tuple[int, int] | None = None  # done and total, while kernels are being compiled
        self._child: BaseProcess | None = None

    def fill(self) -> None:
        """Jobs that are submitted after this wait for it."""
        context = multiprocessing.get_context("spawn")
        reports, theirs = context.Pipe(duplex=False)
        self._child = context.Process(target=_compile, args=(theirs,), name="kernel cache")
        self._child.start()
        theirs.close()
        self.engine.submit(Job(lambda: self._follow(reports), self._show, lambda message: self._show(None)))

    def close(self) -> None:
        if self._child:
            self._child.kill()  # numba renames a finished cache file into place, so none is left half written
            self._child.join()

    def _follow(self, reports: Connection) -> None:
        with reports, suppress(EOFError, OSError):
            importlib.import_module("...engine.backends.cpu.backend", __package__)
            while True:
                self.engine.courier.post(self._show, reports.recv())

    def _show(self, progress: tuple[int, int] | None) -> None:
        self.progress = progress
        self.progressed.emit()


def _compile(reports: Connection) -> None:
    from ...engine.backends.warm_up import warm_up

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the window decides what Ctrl+C does
    with suppress(BrokenPipeError):
        warm_up(lambda done, total: reports.send((done, total)))
