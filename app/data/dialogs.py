"""The frame that the data dialogs share, and the two small ones."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QLayout, QPlainTextEdit, QWidget

from ...engine.data.sets.data_set import DataSet
from ..widgets.parts import column, label


def ticked(text: str) -> QCheckBox:
    box = QCheckBox(text.replace("&", "&&"))
    box.setChecked(True)
    return box


class DataDialog(QDialog):
    """Shown with `open`, so that training and its plots go on behind it."""

    def __init__(self, parent: QWidget, title: str, verb: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.buttons = QDialogButtonBox()
        self.ok = self.buttons.addButton(verb, QDialogButtonBox.ButtonRole.AcceptRole)
        self.cancel = self.buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        self.ok.setDefault(True)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)

    def fill(self, *parts: QWidget | QLayout | int | None) -> None:
        self.setLayout(column(label(self.windowTitle(), "title"), *parts, 4, self.buttons, margin=16, spacing=10))


class UseDialog(DataDialog):
    def __init__(self, parent: QWidget, data_set: DataSet, offers: Sequence[str]) -> None:
        super().__init__(parent, f"Train on {data_set.name}", "Connect")
        self.cancel.setText("Not now")
        self._boxes = {offer: ticked(offer) for offer in offers}
        text = f"{data_set.summary}\nThe net's data layers will read them." + " These changes suit them:" * bool(offers)
        self.fill(label(text), *self._boxes.values())

    @property
    def declined(self) -> list[str]:
        return [offer for offer, box in self._boxes.items() if not box.isChecked()]


class NotesDialog(DataDialog):
    def __init__(self, parent: QWidget, data_set: DataSet) -> None:
        super().__init__(parent, f"Notes on {data_set.name}", "Close")
        self.cancel.hide()
        self.text = QPlainTextEdit(readOnly=True)
        left_out = ["", "Left out:", *data_set.skipped] if data_set.skipped else []
        self.text.setPlainText("\n".join([*data_set.notes, *left_out]).strip())
        self.fill(self.text)
        self.resize(720, 380)
