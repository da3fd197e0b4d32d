"""The parts of the Edit, Layer and View menus that the canvas brings, the themes, and the remembered layout."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QObject, QSettings
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QWidget

from ..widgets.appearance import CHOICES, appearance, set_icon
from ..widgets.parts import action, add_actions

if TYPE_CHECKING:
    from .main_window import MainWindow

_FIRST_SIZE = (1440, 900)


class ViewCommands(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, menus, commands = window, window.menus, window.editor.commands
        icons = {commands.undo: "undo", commands.redo: "redo", commands.arrange: "sitemap-outline"}
        for each, name in icons.items():
            set_icon(each, name)
        window.toolbar.add(commands.undo, commands.redo, None, commands.arrange, window.editor.view_chooser, None)
        add_actions(menus["Edit"], commands.edit_menu)
        add_actions(menus["Layer"], commands.layer_menu)
        add_actions(menus["View"], [*commands.view_menu, None])
        menus["View"].addMenu(window.panels_menu)
        self.toggles = {
            part: action(window, text, partial(self._toggle, part), key)
            for part, text, key in (
                (window.layer_palette, "Show &Palette", "F9"),
                (window.bottom, "Show &Bottom Panel", "F10"),
                (window.docks.side, "Show Si&de Panel", "F11"),
            )
        }
        for each in self.toggles.values():
            each.setCheckable(True)
        reset = action(window, "&Reset Layout", self._reset, "Ctrl+Alt+R")
        add_actions(menus["View"], [*self.toggles.values(), window.docks.enlarge, reset, None])
        menus["View"].aboutToShow.connect(self._tick)
        self._add_themes()
        self._switches = {"minimap": commands.minimap, "wheel_scrolls": commands.wheel_scrolls}
        self._restore()
        window.closed.connect(self._remember)

    def _add_themes(self) -> None:
        menu, group = self.window.menus["View"].addMenu("&Theme"), QActionGroup(self)
        for choice, key in zip(CHOICES, "YLD", strict=True):
            keys = f"Ctrl+Alt+Shift+{key}"  # without Shift, Linux desktops take them to lock or show the desktop
            each = action(self.window, f"&{choice.title()}", partial(appearance().choose, choice), keys)
            each.setCheckable(True)
            each.setChecked(choice == appearance().choice)
            menu.addAction(group.addAction(each))

    def _toggle(self, part: QWidget) -> None:
        part.setVisible(part.isHidden())

    def _tick(self) -> None:
        for part, each in self.toggles.items():
            each.setChecked(not part.isHidden())

    def _reset(self) -> None:
        for part in self.toggles:
            part.show()
        self.window.docks.share_out_room()

    def _restore(self) -> None:
        window, settings = self.window, QSettings()
        if not window.restoreGeometry(_bytes(settings.value("window/geometry"))):
            room = window.screen().availableSize()
            window.resize(min(_FIRST_SIZE[0], room.width()), min(_FIRST_SIZE[1], room.height() - 28))
        window.docks.share_out_room()
        for splitter in window.docks.splitters:
            splitter.restoreState(_bytes(settings.value(f"window/{splitter.objectName()}")))
        for number, part in enumerate(self.toggles):
            if settings.value(f"window/hidden{number}", False, bool):
                part.hide()
        for name, switch in self._switches.items():
            switch.setChecked(bool(settings.value(f"canvas/{name}", switch.isChecked(), bool)))

    def _remember(self) -> None:
        window, settings = self.window, QSettings()
        settings.setValue("window/geometry", window.saveGeometry())
        window.docks.enlarge.setChecked(False)
        for splitter in window.docks.splitters:
            settings.setValue(f"window/{splitter.objectName()}", splitter.saveState())
        for number, part in enumerate(self.toggles):
            settings.setValue(f"window/hidden{number}", part.isHidden())
        for name, switch in self._switches.items():
            settings.setValue(f"canvas/{name}", switch.isChecked())


def _bytes(value: object) -> QByteArray:
    return value if isinstance(value, QByteArray) else QByteArray()
