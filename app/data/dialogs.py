"""The small dialogs: connecting a data set to the net, and its notes."""

from collections.abc import Sequence

from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget

from ...engine.data.sets.data_set import DataSet
from ..widgets.dialogs import Dialog
from ..widgets.parts import label


def ticked(text: str) -> QCheckBox:
    box = QCheckBox(text.replace("&", "&&"))
    box.setChecked(True)
    return box


class UseDialog(Dialog):
    def __init__(self, parent: QWidget, data_set: DataSet, offers: Sequence[str]) -> None:
        super().__init__(parent, f"Train on {data_set.name}", "Connect")
        self.cancel.setText("Not now")
        self._boxes = {offer: ticked(offer) for offer in offers}
        text = f"{data_set.summary}\nThe net's data layers will read them." + " These changes suit them:" * bool(offers)
        self.fill(label(text), *self._boxes.values())

    @property
    def declined(self) -> list[str]:
        return [offer for offer, box in self._boxes.items() if not box.isChecked()]


class NotesDialog(Dialog):
    def __init__(self, parent: QWidget, data_set: DataSet) -> None:
        super().__init__(parent, f"Notes on {data_set.name}")
        self.text = QPlainTextEdit(readOnly=True)
        left_out = ["", "Left out:", *data_set.skipped] if data_set.skipped else []
        self.text.setPlainText("\n".join([*data_set.notes, *left_out]).strip())
        self.fill(self.text)
        self.resize(720, 380)
