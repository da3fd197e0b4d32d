"""Someone at the window. Events go to the top-level window, so Qt decides who gets them, as it does for real input."""

import contextlib
import time
from unittest import mock

import shiboken6
from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDrag, QDragEnterEvent, QDragMoveEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLabel, QLineEdit

from blobwire.app.training.threads import Job
from tests.canvas.user import node_point, port_point

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
DIGITS = {  # on a pad of 100 x 100
    0: [[(50, 15), (33, 25), (27, 50), (33, 76), (50, 85), (67, 75), (73, 50), (67, 24), (50, 15)]],
    3: [[(30, 22), (48, 14), (65, 22), (63, 38), (45, 48), (66, 58), (68, 75), (50, 86), (28, 80)]],
    4: [[(35, 15), (27, 55), (75, 52)], [(66, 15), (60, 88)]],
}


def wait_until(condition, seconds=180):
    """The limit is generous because the first run on a machine compiles kernels."""
    end = time.monotonic() + seconds
    while True:
        settle()
        if result := condition():
            return result
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.004)


def settle():
    QApplication.processEvents()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    QApplication.processEvents()


def menu_actions(menu):
    for action in menu.actions():
        if action.menu():
            yield from menu_actions(action.menu())
        elif not action.isSeparator():
            yield action


class _Reprieve(QObject):
    """Holds back the deletion of what it watches."""

    is_due = False

    def eventFilter(self, watched, event):
        is_deletion = event.type() == QEvent.Type.DeferredDelete
        self.is_due |= is_deletion
        return is_deletion


class User:
    def __init__(self, window):
        self.window, self.model, self.view = window, window.model, window.editor.view
        self.activate()

    def activate(self):
        self.window.activateWindow()
        wait_until(lambda: self.window.isActiveWindow() or self.window.activateWindow())

    def wait_for_data(self):
        wait_until(lambda: not self.model.facts.busy)

    @property
    def notices(self):
        return "\n".join(self.window.notices.texts.values())

    def layer(self, name):
        return next(layer.id for layer in self.model.net.layers if layer.message.name == name)

    # Mouse and keys

    def _at(self, widget, point=None):
        assert widget.isVisible()
        top = widget.window()
        return top.windowHandle(), widget.mapTo(top, widget.rect().center() if point is None else point)

    def click(self, widget, point=None, button=LEFT, modifiers=PLAIN):
        handle, place = self._at(widget, point)
        QTest.mouseClick(handle, button, modifiers, place)
        settle()

    def double_click(self, widget, point=None):
        handle, place = self._at(widget, point)
        QTest.mouseDClick(handle, LEFT, PLAIN, place)
        settle()

    def drag(self, widget, *points, steps=4):
        handle, start = self._at(widget, points[0])
        QTest.mousePress(handle, LEFT, PLAIN, start)
        for point in points[1:]:
            end = self._at(widget, point)[1]
            for step in range(1, steps + 1):
                QTest.mouseMove(handle, start + (end - start) * (step / steps))
            start = end
        QTest.mouseRelease(handle, LEFT, PLAIN, start)
        settle()

    def press(self, *shortcuts):
        for shortcut in shortcuts:
            combination = QKeySequence(shortcut)[0]
            self._click_key(combination.key(), combination.keyboardModifiers())
            settle()

    def type(self, text):
        for character in text:
            self._click_key(Qt.Key.Key_Return if character == "\n" else character)
        settle()

    def _click_key(self, *key):
        """QTest handles events between a key's press and release, and crashes if the window is deleted meanwhile."""
        if (dialog := QApplication.activeModalWidget()) is None:
            QTest.keyClick(self.window.windowHandle(), *key)
            return
        dialog.installEventFilter(reprieve := _Reprieve())
        QTest.keyClick(dialog.windowHandle(), *key)
        dialog.removeEventFilter(reprieve)
        if reprieve.is_due:
            shiboken6.delete(dialog)

    def drop(self, data, widget, point=None):
        handle, place = self._at(widget, point)
        for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
            QApplication.sendEvent(handle, kind(QPointF(place), Qt.DropAction.CopyAction, data, LEFT, PLAIN))
        settle()

    def drop_file(self, path, widget):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(path)])
        self.drop(data, widget)

    def push(self, text, inside=None):
        """Click the one visible button with this text."""
        buttons = (inside or self.window).findChildren(QAbstractButton)
        (button,) = [each for each in buttons if each.isVisible() and each.text().replace("&", "") == text]
        self.click(button)

    # The window's parts

    def drag_in(self, type_name, point):
        """Without a screen Qt carries no drag, so what the palette hands to it is dropped here."""
        layers, carried = self.window.layer_palette.list, []
        layers.scrollToItem(item := self.window.layer_palette.item(type_name))
        start = layers.visualItemRect(item).center()
        with mock.patch.object(QDrag, "exec", lambda drag, *_: carried.append(drag.mimeData())):
            self.drag(layers.viewport(), start, start + QPoint(60, 0))
        self.drop(carried[0], self.view.viewport(), point)
        self.wait_for_data()
        return self.model.selection[0]

    def select(self, name, modifiers=PLAIN):
        self.click(self.view.viewport(), node_point(self.view, self.layer(name)), modifiers=modifiers)

    def wire(self, maker, reader, top=0, bottom=0):
        ends = port_point(self.view, maker, top, True), port_point(self.view, reader, bottom, False)
        self.drag(self.view.viewport(), *ends)

    def control(self, *path):
        """A field of the form that is showing, scrolled into view."""
        form = self.window.forms.currentWidget()
        form.scroller.ensureWidgetVisible(form.rows[path])
        settle()
        return form.rows[path].control

    def fill(self, *path_and_text, then="\n"):
        *path, text = path_and_text
        self.click(self.control(*path))
        self.press("Ctrl+A", "Backspace")
        self.type(f"{text}{then}")

    def set_solver(self, **settings):
        self.press("Ctrl+3")
        for name, value in settings.items():
            self.fill(name, value)

    def draw(self, digit):
        square = self.window.pad.area.square
        for stroke in DIGITS[digit]:
            points = [(square.topLeft() + QPointF(x, y) * square.width() / 100).toPoint() for x, y in stroke]
            self.drag(self.window.pad.area, *points)

    def answer_on_pad(self):
        """Once the engine has caught up with the pen."""
        caught_up = []
        wait_until(lambda: self.window.pad.prediction)
        self.window.engine.request(object(), Job(lambda: None, caught_up.append))
        wait_until(lambda: caught_up)
        return self.window.pad.answer.name.text()

    def train(self):
        self.press("F5")
        self.wait_for_training()

    def wait_for_training(self):
        wait_until(lambda: not self.window.training.is_active)

    def start_training(self):
        """A run that will not end by itself."""
        self.model.set_solver_field("max_iter", 10**7)
        self.press("F5")
        wait_until(lambda: self.window.training.status or not self.window.training.is_active)
        assert self.window.training.is_active, self.notices

    # Dialogs

    @contextlib.contextmanager
    def answering(self, *answers):
        """Answer each dialog that the block opens: by a button's text, with a path, or by a function of the dialog.

        Gives the list of what the dialogs said.
        """
        waiting, seen, said, failures = list(answers), [], [], []

        def answer():
            dialog = QApplication.activeModalWidget()
            if dialog is None or dialog in seen:
                return
            seen.append(dialog)
            said.append(" ".join(label.text() for label in dialog.findChildren(QLabel)))
            try:
                assert waiting, f"an unexpected dialog: {said[-1]}"
                self._answer(dialog, waiting.pop(0))
            except Exception as error:
                failures.append(error)
                dialog.reject()

        timer = QTimer(interval=5)
        timer.timeout.connect(answer)
        timer.start()
        try:
            yield said
            wait_until(lambda: not waiting or failures, 10)
        finally:
            timer.stop()
        if failures:
            raise failures[0]
        if self.window.isVisible():
            self.activate()

    def _answer(self, dialog, answer):
        if callable(answer):
            answer(dialog)
        elif isinstance(answer, str):
            (button,) = [each for each in dialog.findChildren(QAbstractButton) if each.text() == answer]
            QTest.mouseClick(button, LEFT)
        elif isinstance(dialog, QFileDialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(answer))
            dialog.accept()
        else:
            dialog.place.setText(str(answer.parent))
            dialog.name.setText(answer.name)
            QTest.keyClick(dialog.name, Qt.Key.Key_Return)
