"""Exporting the weights that answer the pad, for Caffe or to ONNX."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices

from ...engine.export import Format, Report, export_model
from ...engine.progress import Progress
from ..widgets.parts import action, add_actions
from ..window.save_dialog import ask_where

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

TITLE = "Exporting"


class ExportCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self.actions = [
            action(window, "Export the Model for &Caffe…", partial(self._export, "caffe"), "Ctrl+Shift+F7"),
            action(window, "Export the Model to ONN&X…", partial(self._export, "onnx"), "Ctrl+Shift+F8"),
        ]
        add_actions(window.menus["File"], self.actions)
        for signal in (window.recognizer.changed, window.page_changed, window.tasks.changed):
            signal.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        window = self.window
        for each in self.actions:
            each.setEnabled(window.is_editing and bool(window.recognizer.source) and TITLE not in window.tasks.running)

    def _export(self, format: Format) -> None:
        window, trained, source = self.window, self.window.recognizer.trained, self.window.recognizer.source
        assert trained
        if format == "onnx":
            path = ask_where(window, f"Export {source} to ONNX", "model.onnx", "ONNX model (*.onnx)")
        else:
            path = ask_where(window, f"Name a new folder for the export of {source}", "caffe_model")
        if path is None:
            return

        def export(progress: Progress) -> Report:
            return export_model(
                trained.definition, trained.weights, path, format, folder=trained.folder, progress=progress
            )

        window.tasks.start(TITLE, export, self._tell, worker=window.engine, at_once=window.training.is_active)

    def _tell(self, report: Report) -> None:
        folder = report.path if report.path.is_dir() else report.path.parent
        show = partial(QDesktopServices.openUrl, QUrl.fromLocalFile(folder))
        text = f"Exported {report.path}. {report.verdict}\nInput {'; '.join(report.inputs)}. "
        self.window.notices.tell(TITLE, text + " ".join(report.notes), {"Show the folder": show})
