"""Work that the user must wait for. Meanwhile the window paints and receives results, but holds back all input."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QEventLoop, Qt, QTimer
from PySide6.QtGui import QGuiApplication

_Value = TypeVar("_Value")
_NO_INPUT = QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents
_UNNOTICED_SECONDS = 0.03


def wait_for(is_done: Callable[[], bool]) -> None:
    loop, timer = QEventLoop(), QTimer(interval=10)
    timer.timeout.connect(lambda: loop.quit() if is_done() else None)
    timer.start()
    QGuiApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    while not is_done():
        loop.exec(_NO_INPUT)
    timer.stop()
    QGuiApplication.restoreOverrideCursor()


def off_thread(work: Callable[[], _Value]) -> _Value:
    """Gives what `work` gives, or raises what it raises."""
    with ThreadPoolExecutor(1) as thread:
        future = thread.submit(work)
        wait([future], _UNNOTICED_SECONDS)
        wait_for(future.done)
        return future.result()


def with_pauses(steps: Iterable[_Value]) -> Iterator[_Value]:
    """For a long loop that only the GUI thread may run."""
    paused = time.monotonic()
    for step in steps:
        yield step
        if time.monotonic() - paused > _UNNOTICED_SECONDS:
            QCoreApplication.processEvents(_NO_INPUT)
            paused = time.monotonic()
