"""Choosing what to import, with a look at what is there before anything is written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from ...engine.data.sets.building import MOST_SIDE, Choices, check_choices, usual_shape
from ...engine.data.sets.data_set import DataSet, free_name
from ...engine.data.sets.scanning import Hints, scan
from ...engine.data.sets.source import Source
from ...engine.problems import counted
from ...engine.progress import Cancelled
from ...proto.errors import BlobwireError
from ..training.threads import Job, Worker
from ..widgets.dialogs import Dialog
from ..widgets.parts import STRETCH, label, restyle, row, tool_button, typed_path
from .dialogs import ticked

_KINDS = (
    "A folder for each class, or pictures with the class in their names.\n"
    "Or an image list, a CSV table, IDX files, CIFAR batches, an LMDB or a LevelDB."
)
_TYPING_MS = 400
_MOST_CLASSES, _MOST_CHARACTERS = 12, 420


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, folder: Path, in_use: DataSet | None) -> None:
        super().__init__(parent, "Import a data set", "Import")
        self.folder, self._in_use = folder, in_use
        self.source: Source | None = None
        self._scanner = Worker(self, "scanner")
        self._wanted: tuple[Path, Hints] | None = None
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self._scan)
        self.path, self.name = self._field("A folder or a file"), QLineEdit()
        self.test, self.classes = (
            self._field("Found by itself, or split off"),
            self._field("A text file, a name a line"),
        )
        self.root = self._field("Where a list's file names start")
        self.pattern = self._field(r"Such as ^(\d) for the first digit of a name")
        self.label_column = self._field("Its title or number, in a table")
        self.found = label(_KINDS, "muted", wrap=True)
        self.found.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.found.setFixedSize(520, 6 * self.fontMetrics().lineSpacing())
        self.found.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.across, self.down = (QSpinBox(minimum=1, maximum=MOST_SIDE, value=64) for _ in range(2))
        self.colour, self.shuffle = QComboBox(), ticked("Shuffle the samples")
        self.colour.addItems(["Colour", "Grey"])
        self.share = QSpinBox(maximum=90, value=20, suffix="% of each class")
        self._lay_out()
        self._show(None)
        self.finished.connect(self._end)

    def _field(self, placeholder: str) -> QLineEdit:
        field = QLineEdit(placeholderText=placeholder)
        field.textChanged.connect(self._scan_soon)
        return field

    def _lay_out(self) -> None:
        form, more = QFormLayout(), QWidget(visible=False)
        form.addRow("Name", self.name)
        form.addRow("Size", row(self.across, label("×"), self.down, 8, self.colour, STRETCH))
        form.addRow("Test on", row(self.share, 8, self.shuffle, STRETCH))
        more.setLayout(hints := QFormLayout())
        hints.setContentsMargins(0, 0, 0, 0)
        hints.addRow("Test samples", row(self.test, *self._browsers(self.test)))
        hints.addRow("Class names", row(self.classes, self._browsers(self.classes)[1]))
        hints.addRow("Pictures' folder", row(self.root, self._browsers(self.root)[0]))
        hints.addRow("Class pattern", self.pattern)
        hints.addRow("Class column", self.label_column)
        fold = tool_button("More options", lambda: more.setVisible(more.isHidden()), "tune", "fold")
        self.fill(
            row(self.path, *self._browsers(self.path)), self.found, form, row(fold, STRETCH), more, is_resizable=False
        )

    def _browsers(self, field: QLineEdit) -> list[QPushButton]:
        def browse(choose: Callable[[], str]) -> None:
            if name := choose():
                field.setText(name)
                self._scan()

        choosers: dict[str, Callable[[], str]] = {
            "Folder…": lambda: QFileDialog.getExistingDirectory(self, "Choose a folder", self.path.text()),
            "File…": lambda: QFileDialog.getOpenFileName(self, "Choose a file", self.path.text())[0],
        }
        buttons = [QPushButton(text, autoDefault=False) for text in choosers]
        for button, choose in zip(buttons, choosers.values(), strict=True):
            button.clicked.connect(lambda _=False, choose=choose: browse(choose))
        return buttons

    def _scan_soon(self) -> None:
        self._wanted = None
        self._show(None)
        self._typing.start()

    def _scan(self) -> None:
        self._typing.stop()
        if (path := typed_path(self.path)) is None:
            self._say(_KINDS)
            return
        root = str(typed_path(self.root) or "")
        hints = Hints(
            typed_path(self.test), typed_path(self.classes), root, self.pattern.text(), self.label_column.text()
        )
        wanted = self._wanted = path, hints

        def progress(stage: str, done: int, total: int) -> None:
            if self._wanted is not wanted:
                raise Cancelled

        def if_wanted(receive: Callable[..., None], result: object) -> None:
            if self._wanted is wanted:
                receive(result)

        self._say("Looking…")
        refuse = partial(self._say, role="error")
        job = Job(partial(scan, path, hints, progress), partial(if_wanted, self._show), partial(if_wanted, refuse))
        self._scanner.request("scan", job)

    def _say(self, text: str, role: str = "muted") -> None:
        self.found.setText(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + " …")
        restyle(self.found, "role", role)

    def _show(self, source: Source | None) -> None:
        self.source = source
        for widget in (self.ok, self.name, self.shuffle):
            widget.setEnabled(source is not None)
        for each in (self.across, self.down, self.colour):
            each.setEnabled(source is not None and source.kind != "table")
        self.share.setEnabled(source is not None and source.test is None)
        if source is None or self._wanted is None:
            return
        channels, height, width = usual_shape(source, self._in_use)
        self.across.setValue(width)
        self.down.setValue(height)
        self.colour.setCurrentIndex(channels == 1)
        self.name.setText(free_name(self.folder, self._wanted[0].name.partition(".")[0]))
        tests = f" and {counted(len(source.test.labels), 'test sample')}" if source.test else ""
        names = ", ".join(source.classes[:_MOST_CLASSES]) + ", …" * (len(source.classes) > _MOST_CLASSES)
        lines = [
            f"Found {source.description}: {counted(len(source.train.labels), 'sample')}{tests}.",
            f"{len(source.classes):,} classes: {names}",
            *source.skipped[:1],
            *source.notes,
        ]
        self._say("\n".join(lines), "")

    @property
    def choices(self) -> Choices:
        shape = ((3, 1)[self.colour.currentIndex()], self.down.value(), self.across.value())
        return Choices(shape if self.colour.isEnabled() else None, self.share.value() / 100, self.shuffle.isChecked())

    def accept(self) -> None:
        try:
            if self.source:
                check_choices(self.source, self.folder, self.name.text().strip(), self.choices)
                super().accept()
        except BlobwireError as error:
            self._say(str(error), "error")

    def _end(self) -> None:
        self._wanted = None
        self._scanner.close(0)
