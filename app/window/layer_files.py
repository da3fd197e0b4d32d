"""The palette, the forms and the checks follow the project's custom layers as their files change."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject

from ...engine.custom.finding import find_layers, forget_layers, layer_files

if TYPE_CHECKING:
    from .main_window import MainWindow


class LayerFiles(QObject):
    """They are edited in another program, so it looks when the user comes back."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        self._seen: object = None
        window.workspace.opened.connect(self._has_changed)
        window.installEventFilter(self)

    def _has_changed(self) -> bool:
        project, before = self.window.workspace.project, self._seen
        with suppress(OSError):
            self._seen = project and [(file, file.stat().st_mtime_ns) for file in layer_files(project.folder)]
        return self._seen != before

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.WindowActivate
            and self._has_changed()
            and (project := self.window.workspace.project)
        ):
            forget_layers()
            find_layers(project.folder)
            self.window.model.refresh_facts()
            self.window.layer_palette.invalidate()
        return False
