"""Asks where to save something that is made from the project."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog

from ...engine.checks.wiring import unused_name

if TYPE_CHECKING:
    from .main_window import MainWindow


def ask_where(window: MainWindow, title: str, name: str, kind: str = "") -> Path | None:
    """A file that passes the filter `kind`, or without one a new folder. `name` is a suggestion."""
    folder = window.workspace.folder
    name = name if kind else unused_name(name, [path.name for path in folder.glob(f"{name}*")])
    dialog = QFileDialog(window, title, str(folder / name), kind)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    is_accepted = dialog.exec()
    dialog.deleteLater()
    return Path(dialog.selectedFiles()[0]) if is_accepted else None
