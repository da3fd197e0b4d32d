"""Log lines with the prefix that Caffe's log parsers expect."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from ..log import log


def glog_level(number: int) -> int:
    """Python's level for one of Caffe's, which count from 0."""
    return (logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)[min(max(number, 0), 3)]


class CaffeFormatter(logging.Formatter):
    """`Immdd HH:MM:SS.uuuuuu thread file:line] message`"""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created)
        place = f"{record.process:5} {record.filename}:{record.lineno}]"
        return f"{record.levelname[0]}{time:%m%d %H:%M:%S.%f} {place} {record.getMessage()}"


class _ThreadHandler(logging.Handler):
    def __init__(self, receive: Callable[[str], None]) -> None:
        super().__init__()
        self.setFormatter(CaffeFormatter())
        self._receive, self._thread = receive, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._receive(self.format(record))


@contextmanager
def logging_to(receive: Callable[[str], None]) -> Iterator[None]:
    """Pass on each line that the calling thread logs."""
    handler = _ThreadHandler(receive)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


def error_line(message: str) -> str:
    return CaffeFormatter().format(log.makeRecord(log.name, logging.ERROR, __file__, 0, "%s", (message,), None))
