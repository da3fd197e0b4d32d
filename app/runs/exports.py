"""Curves and the table on their way out of the Runs tab, and Caffe's logs on their way in."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QFileDialog

from ...engine.runs.curves import export_curves
from ...engine.runs.log_import import import_log
from ...engine.runs.run import Run
from ...engine.runs.summary import table_rows
from ...engine.spreadsheet import write_csv
from ...proto.errors import BlobwireError
from ...proto.files import atomic_write
from ..widgets.parts import action
from ..window.save_dialog import ask_where
from .panel import RunsPanel

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

_CSV, _PNG, _LOGS = "CSV table (*.csv)", "PNG image (*.png)", "Logs (*.log *.txt *.out *INFO*);;All files (*)"


def _write_picture(image: QImage, path: Path) -> None:
    with atomic_write(path) as temporary:
        if not image.save(str(temporary), "PNG"):  # type: ignore[call-overload]
            raise BlobwireError(f"Cannot write {path}. The disk may be full.")


class RunFiles(QObject):
    def __init__(self, window: MainWindow, panel: RunsPanel) -> None:
        super().__init__(window)
        self.window, self.workspace, self._panel = window, window.workspace, panel
        self.points = action(window, "Export Curves as CS&V…", self._export_points, "Ctrl+Alt+V")
        self.picture = action(window, "Export Curves as &PNG…", self._export_picture, "Ctrl+Alt+P")
        self.table = action(window, "E&xport the Table as CSV…", self._export_table, "Ctrl+Alt+Shift+T")
        self.log = action(window, "Plot a Caffe &Log…", self._choose_log, "Ctrl+F11", icon="text-box-outline")
        window.files.openers[".log"] = self._import_log
        for signal in (panel.changed, window.page_changed):
            signal.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        for each in (self.points, self.picture):
            each.setEnabled(self.window.is_editing and bool(self._panel.table.chosen))
        self.table.setEnabled(self.window.is_editing and bool(self._panel.summaries))

    def _export(self, title: str, name: str, kind: str, write: Callable[[Path], object]) -> None:
        if path := ask_where(self.window, title, name, kind):
            self.window.tasks.start(title, lambda _: write(path), lambda _: self.window.say(f"Saved {path}."))

    def _export_points(self) -> None:
        chosen = self._panel.table.chosen

        def write(path: Path) -> None:
            export_curves(path, {each.label: each.run.metrics() for each in chosen})

        self._export("Export the curves", "curves.csv", _CSV, write)

    def _export_picture(self) -> None:
        if self._panel.curves and (image := self._panel.curves.picture()):
            self._export("Export the chart", "curves.png", _PNG, partial(_write_picture, image))
        else:
            self.window.say("There are no curves to export.")

    def _export_table(self) -> None:
        rows = table_rows(self._panel.summaries)
        self._export("Export the table of runs", "runs.csv", _CSV, lambda path: write_csv(path, rows))

    def _choose_log(self) -> None:
        if name := QFileDialog.getOpenFileName(self.window, "Plot a Caffe log", str(self.workspace.folder), _LOGS)[0]:
            self._import_log(Path(name))

    def _import_log(self, path: Path) -> None:
        if project := self.workspace.project:
            self.window.tasks.start(f"Reading {path.name}", lambda _: import_log(project.folder, path), self._show)

    def _show(self, run: Run) -> None:
        self.window.show_panel(self._panel)
        self._panel.choose([run])
