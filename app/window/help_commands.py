"""The Help menu."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction, QIcon, QKeySequence
from PySide6.QtWidgets import QDialog, QMenu, QMessageBox, QTreeWidget, QTreeWidgetItem

from ...canvas.overlays import Choice
from ..widgets.parts import action, add_actions, column

if TYPE_CHECKING:
    from .main_window import MainWindow

_GESTURES = {
    "Add a layer": "Drag it from the palette, or type its name on the canvas",
    "Insert a layer": "Drop it on a wire",
    "Wire two layers": "Drag from the port under one to the port above the other",
    "Wire to a new layer": "Drop the wire on empty canvas",
    "Select several": "Drag a box, or Ctrl+click",
    "Walk the net": "Arrow keys; with Ctrl they move the selection",
    "Pan": "Drag with the middle button, or with Space held",
    "Zoom": "Wheel or pinch",
    "Complete in the text": "Ctrl+Space",
    "Clear the pad": "Right click",
}
_ABOUT = (
    "Draw, train and try Caffe networks.\n\n"
    "The starter digits are from MNIST, by Yann LeCun, Corinna Cortes and Christopher Burges (CC BY-SA 3.0). "
    "The window is made with Qt for Python (LGPL 3), pyqtgraph and Material Design Icons."
)


class HelpCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        keys = action(window, "&Keys and Gestures", self._show_keys, "F1")
        about = action(window, "&About Blobwire", lambda: QMessageBox.about(window, "Blobwire", _ABOUT), "Shift+F1")
        find = action(window, "&Find a Command…", self._find_command, "Ctrl+Shift+P", "F3", icon="magnify")
        add_actions(window.menus["Help"], [find, keys, about])
        window.needs_project.append(find)

    def _find_command(self) -> None:
        editor = self.window.editor
        commands = [pair for menu in self.window.menus.values() for pair in _commands(menu) if pair[1].isEnabled()]
        choices = [Choice(name, each.shortcut().toString(), QIcon(), each.trigger) for name, each in commands]
        editor.picker.choose("Find a command", choices, QPoint(editor.width() // 2 - 155, 0))

    def _show_keys(self) -> None:
        table = QTreeWidget(columnCount=2)
        table.setHeaderHidden(True)
        table.setRootIsDecorated(False)
        menus = {
            title: {name: _keys(each) for name, each in _commands(menu)} for title, menu in self.window.menus.items()
        }
        for title, rows in {"Mouse and keyboard": _GESTURES, **menus}.items():
            heading, font = QTreeWidgetItem(table, [title]), table.font()
            font.setBold(True)
            heading.setFont(0, font)
            heading.addChildren([QTreeWidgetItem(list(pair)) for pair in rows.items()])
        table.expandAll()
        table.resizeColumnToContents(0)
        dialog = QDialog(self.window)
        dialog.setWindowTitle("Keys and gestures")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setLayout(column(table, margin=8))
        dialog.resize(720, 560)
        dialog.show()


def _commands(menu: QMenu, prefix: str = "") -> Iterator[tuple[str, QAction]]:
    """Those with a shortcut, and their names."""
    for each in menu.actions():
        name = prefix + each.text().replace("&&", "\0").replace("&", "").replace("\0", "&").removesuffix("…")
        if isinstance(inner := each.menu(), QMenu):
            yield from _commands(inner, f"{name}: ")
        elif each.shortcuts():
            yield name, each


def _keys(command: QAction) -> str:
    return QKeySequence.listToString(command.shortcuts(), QKeySequence.SequenceFormat.NativeText)
