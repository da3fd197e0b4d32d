"""The theme in use: the application's palette, style sheet and icons."""

import dataclasses
import functools
from string import Template

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QAction, QColor, QFont, QFontDatabase, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication

from ...canvas.icons import colored_icon
from ...canvas.painting import plain_font
from ...canvas.theme import DARK, LIGHT, Theme
from ...resources import FOLDER

CHOICES = ("system", "light", "dark")

_Role = QPalette.ColorRole
_PALETTE = {
    "panel": (_Role.Window, _Role.AlternateBase, _Role.Button),
    "field": (_Role.Base, _Role.ToolTipBase),
    "text": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText, _Role.HighlightedText),
    "muted": (_Role.PlaceholderText,),
    "selection": (_Role.Highlight,),
    "accent": (_Role.Link, _Role.Accent),
    "border": (_Role.Mid, _Role.Dark, _Role.Light, _Role.Midlight),
}


class Appearance(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice = str(QSettings().value("theme", "system"))
        self.theme = self._wanted()
        QApplication.setStyle("Fusion")
        QApplication.setFont(plain_font(QApplication.font()))
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow)
        self._apply()

    def choose(self, choice: str) -> None:
        self.choice = choice
        QSettings().setValue("theme", choice)
        self._follow()

    def _wanted(self) -> Theme:
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        return {"light": LIGHT, "dark": DARK}.get(self.choice, DARK if system_is_dark else LIGHT)

    def _follow(self) -> None:
        if self._wanted() is self.theme:
            return
        self.theme = self._wanted()
        self._apply()
        for window in QApplication.topLevelWidgets():
            targets: list[QAction | QAbstractButton] = [
                *window.findChildren(QAction),
                *window.findChildren(QAbstractButton),
            ]
            for target in targets:
                if themed := target.property("themed_icon"):
                    target.setIcon(icon(*themed))
        self.changed.emit()

    def _apply(self) -> None:
        palette = QPalette(QColor(self.theme.panel))
        for token, roles in _PALETTE.items():
            for role in roles:
                palette.setColor(role, QColor(getattr(self.theme, token)))
        for role in _PALETTE["text"]:
            palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(self.theme.wire))
        QApplication.setPalette(palette)
        sheet = Template((FOLDER / "themes/window.qss").read_text())
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        application.setStyleSheet(sheet.substitute(dataclasses.asdict(self.theme), icons=(FOLDER / "icons").as_posix()))


@functools.cache
def appearance() -> Appearance:
    return Appearance()


def theme() -> Theme:
    return appearance().theme


def icon(name: str, color: str = "text") -> QIcon:
    """A Material Design icon, in a "#rrggbb" colour or in the theme's colour of that name."""
    return colored_icon(name, color if color.startswith("#") else getattr(theme(), color), theme().wire)


def set_icon(target: QAction | QAbstractButton, name: str, color: str = "text") -> None:
    """Give an icon that follows the theme."""
    target.setProperty("themed_icon", [name, color])
    target.setIcon(icon(name, color))


def code_font() -> QFont:
    return QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
