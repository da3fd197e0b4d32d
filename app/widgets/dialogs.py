"""The frame of our dialogs, questions, and the report of an error that we did not foresee."""

import platform
import sys
import traceback
from types import TracebackType

from PySide6.QtCore import Qt, qVersion
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QLayout,
    QMessageBox,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

from .appearance import code_font, icon
from .parts import Part, column, label


def ask(parent: QWidget, question: str, detail: str, *answers: str, cancels_by_default: bool = False) -> str | None:
    """The answer that was chosen, or None for Cancel. The first is the default."""
    box = QMessageBox(parent, text=question, informativeText=detail, textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("Blobwire")
    box.setIconPixmap(icon("help-circle-outline", "accent").pixmap(40))
    buttons = {box.addButton(answer, QMessageBox.ButtonRole.AcceptRole): answer for answer in answers}
    box.setEscapeButton(cancel := box.addButton("Cancel", QMessageBox.ButtonRole.RejectRole))
    box.setDefaultButton(cancel if cancels_by_default else next(iter(buttons)))
    box.exec()
    box.deleteLater()
    return next((answer for button, answer in buttons.items() if button is box.clickedButton()), None)


class Dialog(QDialog):
    """Shown with `open`, so that training and its plots go on behind it. Without a `verb` it can only be closed."""

    def __init__(self, parent: QWidget, title: str, verb: str = "") -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._buttons = QDialogButtonBox()
        self.ok = self._buttons.addButton(verb or "Close", QDialogButtonBox.ButtonRole.AcceptRole)
        self.cancel = self._buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.cancel.setHidden(not verb)
        self.ok.setDefault(True)
        self._buttons.accepted.connect(self.accept)
        self._buttons.rejected.connect(self.reject)

    def fill(self, *parts: Part, is_resizable: bool = True) -> None:
        """One that is not resizable grows and shrinks with its parts."""
        layout = column(label(self.windowTitle(), "title"), *parts, 4, self._buttons, margin=16, spacing=10)
        self.setLayout(layout)
        if not is_resizable:
            layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)


class FaultDialog(QDialog):
    """Shows exceptions that nothing caught. `report` is fit for `sys.excepthook`."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Unexpected error")
        self.details = QPlainTextEdit(readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap)
        self.details.setFont(code_font())
        copy = QPushButton("Copy details")
        copy.clicked.connect(lambda: QApplication.clipboard().setText(self.details.toPlainText()))
        buttons = QDialogButtonBox()
        buttons.addButton(copy, QDialogButtonBox.ButtonRole.ActionRole)
        buttons.addButton("Close", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.rejected.connect(self.reject)
        advice = "Your net is still open and can be saved. If you report this, please include the details."
        title = label("Blobwire met an unexpected error", "title")
        self.setLayout(column(title, label(advice, wrap=True), self.details, buttons, margin=16, spacing=10))
        self.resize(680, 400)

    def report(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        sys.__excepthook__(kind, error, trace)
        if not self.isVisible():  # a fault in painting repeats, and the first report is the one that matters
            versions = f"Python {platform.python_version()}, Qt {qVersion()}, {platform.platform()}"
            self.details.setPlainText("".join(traceback.format_exception(kind, error, trace)) + "\n" + versions)
            self.show()
