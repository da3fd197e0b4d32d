"""Asks where a new project goes."""

import itertools
import os
from pathlib import Path

from PySide6.QtCore import QSettings, QStandardPaths, Qt
from PySide6.QtWidgets import QFileDialog, QFormLayout, QLineEdit, QPushButton, QWidget

from ..widgets.dialogs import Dialog
from ..widgets.parts import STRETCH, label, restyle, row, typed_path


def ask_for_new_folder(parent: QWidget, title: str, name: str, verb: str) -> Path | None:
    dialog = FolderDialog(parent, title, name, verb)
    accepted = dialog.exec()
    dialog.deleteLater()
    if not accepted:
        return None
    QSettings().setValue("projects", str(dialog.folder.parent))
    return dialog.folder


class FolderDialog(Dialog):
    def __init__(self, parent: QWidget, title: str, name: str, verb: str) -> None:
        super().__init__(parent, title, verb)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)  # it is read after it has closed
        documents = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))
        place = Path(str(QSettings().value("projects", str(documents / "Blobwire"))))
        names = (f"{name} {number}" if number > 1 else name for number in itertools.count(1))
        self.name = QLineEdit(next(each for each in names if not os.path.lexists(place / each)))
        self.place, browse = QLineEdit(str(place)), QPushButton("Choose…", autoDefault=False)
        self.note = label(role="muted", wrap=True)
        fields = QFormLayout()
        fields.addRow("&Name", self.name)
        fields.addRow("Inside", row(self.place, browse))
        self.fill(fields, self.note, STRETCH)
        self.setMinimumWidth(520)
        browse.clicked.connect(self._browse)
        for field in (self.name, self.place):
            field.textChanged.connect(self._check)
        self.name.selectAll()
        self._check()

    @property
    def folder(self) -> Path:
        return (typed_path(self.place) or Path()) / self.name.text().strip()

    def _check(self) -> None:
        refusal = ""
        if not self.name.text().strip():
            refusal = "Give the project a name."
        elif not self.folder.is_absolute():
            refusal = "Give the whole path of the folder that the project goes into."
        elif os.path.lexists(self.folder):
            refusal = f"{self.folder} already exists. Choose another name."
        self.note.setText(refusal or "A project is a folder that holds the net, the solver, the data and the runs.")
        restyle(self.note, "role", "error" if refusal else "muted")
        self.ok.setEnabled(not refusal)

    def _browse(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Choose where the project goes", self.place.text()):
            self.place.setText(name)
