"""From the starter digits to all of MNIST."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog

from ...engine.data import mnist
from ..widgets.parts import action, add_actions

if TYPE_CHECKING:
    from .main_window import MainWindow

TITLE = "Getting full MNIST"


class MnistCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.model = window, window.model
        self.download = action(window, "Get Full &MNIST", self._get, "Ctrl+Alt+M", icon="download-outline")
        self.download.setIconText("Get full MNIST")
        self.download.setToolTip("The starter sample has 10,000 training digits. Download all 60,000 (11 MB).")
        self.from_folder = action(window, "&Import MNIST from a Folder…", self._import, "Ctrl+Alt+I")
        add_actions(window.menus["Data"], [self.download, self.from_folder])
        window.needs_project += [self.download, self.from_folder]
        self._offer = window.toolbar.offer(self.download)
        self.model.net_changed.connect(lambda: self._offer.setVisible(mnist.uses_starter(self.model.net)))

    def _import(self) -> None:
        if name := QFileDialog.getExistingDirectory(self.window, "Choose the folder with MNIST's four IDX files"):
            self._get(Path(name))

    def _get(self, source: Path | None = None) -> None:
        folder = self.window.workspace.folder
        self.window.tasks.start(
            TITLE,
            lambda progress: mnist.get_full_mnist(folder, progress, source, mnist.MIRRORS),
            lambda _: self._use(),
            remedies={"Import from a folder…": self._import},
        )

    def _use(self) -> None:
        if mnist.uses_starter(self.model.net):
            self.model.commit("Use full MNIST", *mnist.switch_mnist(*self.window.workspace.contents, full=True))
            text = "The data layers now read all of MNIST: 60,000 training digits and 10,000 test digits."
        else:
            text = f"All of MNIST is in {mnist.FULL.train} and {mnist.FULL.test}, ready to be a Data layer's source."
        self.model.refresh_facts()
        self.window.notices.tell(TITLE, text)
