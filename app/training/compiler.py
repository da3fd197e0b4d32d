"""The child process that fills the kernel cache. It starts sooner without Qt."""

import signal
from contextlib import suppress
from multiprocessing.connection import Connection

from ...engine.backends.warm_up import warm_up


def compile_kernels(reports: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the window decides what Ctrl+C does
    with suppress(BrokenPipeError):
        warm_up(lambda done, total: reports.send((done, total)))
