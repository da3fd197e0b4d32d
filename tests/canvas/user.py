"""Works the canvas with mouse and key events, and reads what it shows."""

from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from blobwire.canvas.graph import Port
from blobwire.canvas.mime import layer_mime

LEFT, PLAIN = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def wires(graph):
    """As {"maker.0>reader.0"}."""
    names = {key: layer.name for key, layer in graph.layers.items()}
    return {f"{names[a]}.{top}>{names[b]}.{bottom}" for (a, top), (b, bottom) in graph.links}


def node_point(view, layer):
    return view.mapFromScene(view.diagram_scene.extent([layer]).center())


def port_point(view, layer, position, is_top):
    return view.mapFromScene(view.port_in_scene(Port(layer, position), is_top))


class User:
    def __init__(self, editor, qtbot):
        self.editor, self.model, self.view, self.qtbot = editor, editor.model, editor.view, qtbot
        self.sheet, self.scene = editor.view.viewport(), editor.view.diagram_scene

    def id(self, name):
        return next(key for key, layer in self.model.graph.layers.items() if layer.name == name)

    def layer(self, name):
        return self.model.net.layer(self.id(name))

    def node(self, name):
        return self.scene.nodes[self.id(name)].node

    def body(self, name):
        return node_point(self.view, self.id(name)) + QPoint(round(40 * self.view.zoom), 0)

    def top(self, name, position=0):
        return port_point(self.view, self.id(name), position, True)

    def bottom(self, name, position=0):
        return port_point(self.view, self.id(name), position, False)

    def between(self, maker, reader):
        return (self.top(maker) + self.bottom(reader)) / 2

    @property
    def wires(self):
        return wires(self.model.graph)

    @property
    def selected(self):
        return [self.model.net.layer(key).name for key in self.model.selection]

    @property
    def shown(self):
        return [node.title for node in self.scene.diagram.nodes.values()]

    @property
    def told(self):
        return self.editor.toast.text() if self.editor.toast.isVisible() else ""

    def wait(self):
        self.qtbot.waitUntil(lambda: not self.model.facts.busy)

    def click(self, point, modifiers=PLAIN):
        QTest.mouseClick(self.sheet, LEFT, modifiers, point)

    def double_click(self, point):
        self.click(point)
        QTest.mouseDClick(self.sheet, LEFT, PLAIN, point)
        QTest.mouseRelease(self.sheet, LEFT, PLAIN, point)

    def hold(self, start, end, button=LEFT):
        QTest.mousePress(self.sheet, button, PLAIN, start)
        for point in ((start + end) / 2, end):
            QTest.mouseMove(self.sheet, point)

    def release(self, point, button=LEFT):
        QTest.mouseRelease(self.sheet, button, PLAIN, point)

    def drag(self, start, end, button=LEFT):
        self.hold(start, end, button)
        self.release(end, button)

    def drop(self, type_name, point):
        """The events that a drag from the palette sends."""
        data = layer_mime(type_name)
        for kind in (QDragEnterEvent, QDragMoveEvent, QDropEvent):
            QApplication.sendEvent(self.sheet, kind(QPointF(point), Qt.DropAction.CopyAction, data, LEFT, PLAIN))

    def wheel(self, point, steps):
        place, phase = QPointF(point), Qt.ScrollPhase.NoScrollPhase
        event = QWheelEvent(
            place, place, QPoint(), QPoint(0, 120 * steps), Qt.MouseButton.NoButton, PLAIN, phase, False
        )
        QApplication.sendEvent(self.sheet, event)

    def press(self, *shortcuts):
        for shortcut in shortcuts:
            QTest.keySequence(QApplication.focusWidget(), QKeySequence(shortcut))

    def enter(self, text):
        for letter in text:
            QTest.keyClicks(QApplication.focusWidget(), letter)
        self.press("Return")

    def paste(self, text):
        QApplication.clipboard().setText(text)
        self.press("Ctrl+V")
        self.wait()
