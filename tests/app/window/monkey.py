"""Someone who clicks, drags and types at random, anywhere in the window."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QSplitterHandle,
    QTabBar,
    QWidget,
)

from blobwire.app.window.folder_dialog import FolderDialog
from blobwire.canvas.mime import layer_mime
from blobwire.engine.layers import layer_types
from tests.canvas.user import node_point

from .user import DIGITS, LEFT, PLAIN, menu_actions, settle

VALUES = [
    "0",
    "1",
    "2",
    "3",
    "7",
    "20",
    "-1",
    "0.5",
    "1e9",
    "nan",
    "",
    "2, 3",
    "99999999999",
    "data",
    "<b>x",
    '"',
    "a b",
]
TEXTS = ["}", "{", '"', "\n", "#", "la\n", "to\n", "nu", "7", " ", "po\n", "re\n", "\\", ":"]
KEYS = ["Esc", "Tab", "Return", "Space", "Backspace", "Del", "Up", "Down", "Left", "Right", "Ctrl+Up", "Home", "End"]
SPARED = ("Quit", "Get ", "Show Project Folder", "System", "Light", "Dark")  # they leave, fetch, or only take time


class Monkey:
    def __init__(self, user, chance):
        self.user, self.window, self.chance = user, user.window, chance
        self.moves = {
            self.click_node: 10, self.click_canvas: 4, self.drag_on_canvas: 6, self.wire: 6, self.drop_layer: 4,
            self.shortcut: 22, self.click_widget: 18, self.fill_field: 10, self.type_in_text: 4, self.type_anywhere: 3,
            self.press_key: 8, self.draw: 2, self.undo: 8, self.resize: 0.5, self.change_theme: 0.1,
        }  # fmt: skip
        self._answered = None
        self.timer = QTimer(interval=1)
        self.timer.timeout.connect(self._answer_dialog)
        self.timer.start()

    def step(self):
        (move,) = self.chance.choices(list(self.moves), list(self.moves.values()))
        self.last_move = move.__name__
        move()
        self.tidy_up()

    def tidy_up(self):
        """Finish with whatever the move has opened."""
        if popup := QApplication.activePopupWidget():
            self._choose_in(popup)
        for dialog in self.window.findChildren(QDialog):
            if dialog.isVisible():
                dialog.reject()
        if not self.window.is_editing:
            self.window.show_editor()
        if not self.window.isActiveWindow():
            self.user.activate()

    def _choose_in(self, popup):
        if self.chance.random() < 0.6:
            for _ in range(self.chance.randrange(4)):
                QTest.keyClick(popup, Qt.Key.Key_Down)
            QTest.keyClick(popup, Qt.Key.Key_Return)
        while popup := QApplication.activePopupWidget():
            popup.close()
        settle()

    def _answer_dialog(self):
        """Any button, and then Escape. Files and folders are never chosen, so it stays in its own project."""
        if dialog := QApplication.activeModalWidget():
            buttons = [each for each in dialog.findChildren(QAbstractButton) if each.isVisible() and each.isEnabled()]
            if dialog is self._answered or not buttons or isinstance(dialog, QFileDialog | FolderDialog):
                dialog.reject()
            else:
                self._answered = dialog
                QTimer.singleShot(0, dialog, self.chance.choice(buttons).click)

    def _point(self, widget):
        return QPoint(*(self.chance.randrange(max(side, 1)) for side in widget.size().toTuple()))

    def _canvas_point(self):
        canvas, nodes = self.user.view.viewport(), list(self.user.view.diagram_scene.diagram.node_of)
        if nodes and self.chance.random() < 0.8:
            point = node_point(self.user.view, self.chance.choice(nodes))
            if canvas.rect().contains(point):
                return point
        return self._point(canvas)

    def click_node(self):
        modifiers = self.chance.choice([PLAIN, PLAIN, Qt.KeyboardModifier.ControlModifier])
        self.user.click(self.user.view.viewport(), self._canvas_point(), modifiers=modifiers)

    def click_canvas(self):
        canvas = self.user.view.viewport()
        if self.chance.random() < 0.5:
            self.user.double_click(canvas, self._canvas_point())
        else:
            canvas.parent().customContextMenuRequested.emit(self._canvas_point())

    def drag_on_canvas(self):
        self.user.drag(self.user.view.viewport(), self._canvas_point(), self._canvas_point(), steps=2)

    def wire(self):
        """From about where a node's top port is to about where another's bottom port is."""
        reach = QPoint(0, round(20 * self.user.view.zoom))
        self.user.drag(self.user.view.viewport(), self._canvas_point() + reach, self._canvas_point() - reach, steps=2)

    def drop_layer(self):
        canvas = self.user.view.viewport()
        self.user.drop(layer_mime(self.chance.choice(sorted(layer_types()))), canvas, self._point(canvas))

    def shortcut(self):
        actions = [each for each in menu_actions(self.window.menuBar()) if not each.iconText().startswith(SPARED)]
        self.user.press(self.chance.choice(actions).shortcut().toString() or "Esc")

    def click_widget(self):
        kinds = (QAbstractButton, QTabBar, QAbstractItemView, QComboBox, QSplitterHandle)
        kind = self.chance.choice(kinds)
        found = [each for each in self.window.findChildren(kind) if _is_reachable(each)]
        if found:
            widget = self.chance.choice(found)
            if kind is QSplitterHandle:
                start = widget.rect().center()
                self.user.drag(widget, start, start + QPoint(*self.chance.choices(range(-60, 61), k=2)), steps=1)
            else:
                twice = kind is QAbstractItemView and self.chance.random() < 0.3
                (self.user.double_click if twice else self.user.click)(widget, self._point(widget))

    def fill_field(self):
        self.user.press("Ctrl+2" if self.chance.random() < 0.75 else "Ctrl+3")
        form = self.window.forms.currentWidget()
        if form.isVisible() and (rows := getattr(form, "rows", None)):
            self.user.control(*self.chance.choice(list(rows))).setFocus()
            self.user.press("Ctrl+A")
            self.user.type(self.chance.choice(VALUES) + self.chance.choice(["\n", "\n", ""]))

    def type_in_text(self):
        self.user.press("Ctrl+4" if self.chance.random() < 0.8 else "Ctrl+5")
        if (edit := getattr(self.window.forms.currentWidget(), "edit", None)) and edit.isVisible():
            self.user.click(edit.viewport(), self._point(edit.viewport()))
            self.type_anywhere()

    def type_anywhere(self):
        self.user.type(self.chance.choice(TEXTS))

    def press_key(self):
        self.user.press(self.chance.choice(KEYS))

    def draw(self):
        if self.window.pad.isVisible():
            if self.chance.random() < 0.5:
                self.user.draw(self.chance.choice(list(DIGITS)))
            else:
                self.user.click(self.window.pad.area, button=self.chance.choice([LEFT, Qt.MouseButton.RightButton]))

    def undo(self):
        self.user.press("Ctrl+Z")

    def resize(self):
        self.window.resize(self.chance.randrange(900, 1500), self.chance.randrange(600, 900))
        settle()

    def change_theme(self):
        self.user.press(self.chance.choice(["Ctrl+Alt+Shift+L", "Ctrl+Alt+Shift+D"]))


def _is_reachable(widget: QWidget):
    return widget.isVisible() and widget.isEnabled() and not getattr(widget, "text", str)().startswith(SPARED)
