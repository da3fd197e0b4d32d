"""Makers of labels, buttons, actions and layouts. Text from users' files always stays plain."""

import html
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QEvent, QMimeData, Qt
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QProgressBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from .appearance import set_icon

STRETCH = None
Part = QWidget | QLayout | int | None  # a number is a gap
_Box = TypeVar("_Box", bound=QBoxLayout)
Keys = str | QKeySequence.StandardKey


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """`role` picks a look from the style sheet."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    return made


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so it is always given HTML, which also makes it wrap."""
    return text and "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Change a property that the style sheet selects by."""
    if (widget.property(name) or False) != (value or False):
        widget.setProperty(name, value)
        widget.style().polish(widget)
        widget.update()


def tool_button(text: str, run: Callable[[], object], icon: str = "", role: str = "") -> QToolButton:
    """With an icon and no role, the text is only its tooltip."""
    button = QToolButton()
    button.setText(text.replace("&", "&&"))
    button.setProperty("role", role)
    button.clicked.connect(lambda: run())
    if icon:
        set_icon(button, icon, "accent" if role == "link" else "muted")
    if icon and role:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    elif icon:
        button.setToolTip(tooltip(text))
    return button


def action(owner: QWidget, text: str, run: Callable[[], object], *keys: Keys, icon: str = "") -> QAction:
    made = QAction(text, owner)
    made.setShortcuts([QKeySequence(key) for key in keys])
    made.triggered.connect(lambda: run())
    if icon:
        set_icon(made, icon)
    return made


def name_keys(command: QAction) -> None:
    """Add the shortcut to the tooltip, for an action that has a button."""
    if keys := command.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
        command.setToolTip(tooltip(f"{command.toolTip()} ({keys})"))


def action_button(command: QAction, *, with_text: bool = False) -> QToolButton:
    name_keys(command)
    button = QToolButton()
    button.setDefaultAction(command)
    if with_text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


def more_button(about: str, menu: QMenu) -> QToolButton:
    button = tool_button(about, lambda: pop_up_below(button, menu), "dots-vertical")
    return button


def pop_up_below(widget: QWidget, menu: QMenu) -> None:
    menu.popup(widget.mapToGlobal(widget.rect().bottomLeft()))


def row(*parts: Part, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = 6) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, margin, spacing)


def _filled(box: _Box, parts: tuple[Part, ...], margin: int, spacing: int) -> _Box:
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(spacing)
    for part in parts:
        if part is STRETCH:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(part)
        elif isinstance(part, QLayout):
            box.addLayout(part)
        else:
            box.addWidget(part)
    return box


def finish_typing() -> None:
    """Make a field take what was typed into it. A shortcut or the toolbar leaves the focus there, so it has not."""
    if focused := QApplication.focusWidget():
        focused.clearFocus()
        focused.setFocus()


def show_progress(bar: QProgressBar, done: int, total: int) -> None:
    """With a total of 0 the bar only shows that something is going on."""
    bar.setMaximum(100 if total else 0)
    bar.setValue(100 * done // total if total else 0)


def is_undo_key(event: QEvent) -> bool:
    """Whether a text field is being offered the Undo or Redo shortcut, which it would take for itself."""
    keys = QKeySequence.StandardKey
    if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.ShortcutOverride:
        return False
    return event.matches(keys.Undo) or event.matches(keys.Redo)


def add_actions(menu: QMenu, actions: Iterable[QAction | None]) -> None:
    """None is a separator."""
    for each in actions:
        if each is None:
            menu.addSeparator()
        else:
            menu.addAction(each)


def typed_path(field: QLineEdit) -> Path | None:
    """Windows copies a path with quotes around it."""
    text = field.text().strip().strip('"')
    return Path(os.path.expanduser(text)) if text else None  # noqa: PTH111  (Path's own raises for an unknown user)


def dropped_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
