"""Before it is given anything, the pad lists the classes of the net's data set."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ...engine.data.sets.data_set import DIGIT_CLASSES, DataSet, data_set_of
from ..training.threads import Job

if TYPE_CHECKING:
    from .main_window import MainWindow


class PadClasses(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self._asked: tuple[str, Path | None] | None = None
        for signal in (window.recognizer.changed, window.model.report_changed):
            signal.connect(self._look)

    def _look(self) -> None:
        """The net is the one that answers, or else the one in the editor."""
        trained, project = self.window.recognizer.trained, self.window.workspace.project
        layers = trained.definition.layer if trained else (layer.message for layer in self.window.model.net.layers)
        source = next((layer.data_param.source for layer in layers if layer.type == "Data"), "")
        if project and (place := (source, project.folder)) != self._asked:
            self._asked = place
            self.window.background.request("pad classes", Job(partial(data_set_of, *place), self._show))

    def _show(self, data_set: DataSet | None) -> None:
        self.window.pad.expect(data_set.classes if data_set and data_set.classes != DIGIT_CLASSES else None)
