"""Opens the window."""

import gc
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from ...proto.errors import BlobwireError
from ...resources import FOLDER
from ..widgets.dialogs import FaultDialog
from .main_window import MainWindow

_SETTLE_MS = 150


def launch(path: Path | None) -> int:
    application = make_application()
    window = open_window(path)
    sys.excepthook = error_reporter(window)
    window.closed.connect(lambda: application.exit(0), Qt.ConnectionType.QueuedConnection)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: window.background.courier.post(window.interrupt))
    try:
        return application.exec()
    finally:
        window.shut_down()


def error_reporter(window: MainWindow) -> Callable[[type[BaseException], BaseException, TracebackType | None], None]:
    """For `sys.excepthook`. A refusal, such as of an edit that a syntax error is in the way of, is no fault of ours."""
    dialog = FaultDialog(window)

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, BlobwireError):
            window.notices.error("refusal", str(error))
        else:
            dialog.report(kind, error, trace)

    return report


def make_application() -> QApplication:
    application = QApplication.instance() or QApplication(sys.argv[:1])
    assert isinstance(application, QApplication)
    application.setOrganizationName("blobwire")
    application.setApplicationName("blobwire")
    application.setWindowIcon(QIcon(str(FOLDER / "icons/blobwire.svg")))
    sys.setswitchinterval(0.001)  # each callback from Qt waits this long for a busy engine thread
    gc.set_threshold(20_000)  # or a full collection, which takes as long as an edit, follows every few edits
    return application


def open_window(path: Path | None) -> MainWindow:
    window = MainWindow()
    window.start(path)
    settled = QTimer(window, singleShot=True)  # importing holds the GIL, so it waits until the window is painted
    settled.timeout.connect(window.kernels.fill)
    window.closed.connect(settled.stop)
    settled.start(_SETTLE_MS)
    return window
