"""Every layer type, by family, to be searched and dragged onto the canvas."""

import inspect

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QColor, QDrag, QKeyEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QListWidget, QListWidgetItem

from ...canvas.mime import layer_mime
from ...canvas.model import EditorModel
from ...canvas.theme import FAMILY_ICONS
from ...engine.layer import Family, Layer
from ...engine.layers import COMMON_TYPES, common_first, layer_types
from ..widgets.appearance import icon, theme
from ..widgets.panel import Panel, hint, show_either
from ..widgets.parts import column, is_undo_key, tooltip


class Palette(Panel):
    """Enter or a double click adds the layer after the selected one."""

    def __init__(self, model: EditorModel) -> None:
        super().__init__(model.loaded)
        self.model = model
        self.search = QLineEdit(placeholderText="Search layers", clearButtonEnabled=True)
        self.search.setAccessibleName("Search layers")
        self.search.textChanged.connect(self.invalidate)
        self.search.installEventFilter(self)
        self.list = _LayerList()
        self.list.itemActivated.connect(self._add)
        self._hint = hint("No layer matches.")
        self.setLayout(layout := column(column(self.search, margin=6), self.list, self._hint, spacing=0))
        layout.setStretchFactor(self._hint, 1)
        self.setFocusProxy(self.search)

    def item(self, type_name: str) -> QListWidgetItem:
        return next(each for each in self.list.findItems(type_name, Qt.MatchFlag.MatchExactly) if _is_layer(each))

    def refresh(self) -> None:
        kinds, query = layer_types(), self.search.text().strip().lower()
        ordered = common_first()
        self.list.clear()
        if query:
            ranks = {kind: rank for kind in ordered if (rank := _rank(kind, query)) is not None}
            for kind in sorted(ranks, key=ranks.__getitem__):
                self._list(kind)
            self.list.setCurrentRow(0)
        else:
            sections = {"Common": [kinds[name] for name in COMMON_TYPES]}
            sections |= {family.value: [kind for kind in ordered if kind.family is family] for family in Family}
            for title, members in sections.items():
                if members:
                    self._heading(title)
                for kind in members:
                    self._list(kind)
        show_either(self.list, self._hint, self.list.count() > 0)

    def _heading(self, title: str) -> None:
        item, font = QListWidgetItem(title.upper(), self.list), self.font()
        font.setPointSizeF(font.pointSizeF() * 0.8)
        font.setBold(True)
        item.setFont(font)
        item.setForeground(QColor(theme().muted))
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        item.setTextAlignment(Qt.AlignmentFlag.AlignBottom)
        item.setSizeHint(QSize(0, self.fontMetrics().height() + (14 if self.list.count() > 1 else 4)))

    def _list(self, kind: type[Layer]) -> None:
        item = QListWidgetItem(icon(FAMILY_ICONS[kind.family], theme().family(kind.family)), kind.type_name, self.list)
        item.setToolTip(tooltip(f"{kind.type_name}: {_summary(kind)}"))

    def _add(self, item: QListWidgetItem | None) -> None:
        if item and _is_layer(item):
            self.model.append_layer(item.text())

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The search field drives the list, so that a chain of layers can be typed one after the other."""
        if is_undo_key(event) and not self.search.text():
            return True
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            QApplication.sendEvent(self.list, event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._add(self.list.currentItem())
            self.search.clear()
        elif event.key() == Qt.Key.Key_Escape:
            self.search.clear()
        else:
            return False
        return True


class _LayerList(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setDragEnabled(True)
        self.setIconSize(QSize(16, 16))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setAccessibleName("Layer types")

    def startDrag(self, actions: Qt.DropAction) -> None:
        item, drag = self.currentItem(), QDrag(self)
        drag.setMimeData(layer_mime(item.text()))
        drag.setPixmap(self.viewport().grab(self.visualItemRect(item)))
        drag.setHotSpot(drag.pixmap().rect().center() / drag.pixmap().devicePixelRatio())
        drag.exec(Qt.DropAction.CopyAction)
        self.clearSelection()


def _is_layer(item: QListWidgetItem) -> bool:
    return bool(item.flags() & Qt.ItemFlag.ItemIsEnabled)


def _summary(kind: type[Layer]) -> str:
    return " ".join((inspect.getdoc(kind) or "").split("\n\n")[0].replace("`", "").split())


def _rank(kind: type[Layer], query: str) -> int | None:
    name = kind.type_name.lower()
    tests = (name == query, name.startswith(query), query in name, query in f"{kind.family} {_summary(kind)}".lower())
    return tests.index(True) if any(tests) else None
