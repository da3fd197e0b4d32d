"""Where the panels stand: the palette and the canvas above the bottom tabs, and the forms above the pad."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QTabWidget, QWidget

from ..widgets.appearance import set_icon
from ..widgets.parts import action, action_button, row

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_BARS_HEIGHT = 90  # of the menus, the toolbar and the status bar
_PAD_HEIGHT = 240


class Docks(QSplitter):
    """A bottom panel with a true `wants_room` is enlarged while it is showing."""

    def __init__(self, layers: QWidget, editor: QWidget, pad: QWidget) -> None:
        super().__init__(_ACROSS)
        self.forms, self.bottom = QTabWidget(), QTabWidget()
        self._top = _filled(QSplitter(_ACROSS), "top", layers, editor, grows=1)
        self._left = _filled(QSplitter(_DOWN), "left", self._top, self.bottom, grows=0)
        self.side = _filled(QSplitter(_DOWN), "side", self.forms, pad, grows=0)
        _filled(self, "whole", self._left, self.side, grows=0)
        self.splitters = (self, self._top, self._left, self.side)
        self.hideable = (layers, self.bottom, self.side)
        self._usual_height, self._large_share = 0, 0.58  # of the bottom tabs
        self._wanted_room = False
        self.enlarge = action(self, "&Enlarge Bottom Panel", lambda: None, "Ctrl+M", icon="chevron-double-up")
        self.enlarge.setCheckable(True)
        self.enlarge.setIconVisibleInMenu(False)
        self.enlarge.toggled.connect(self._resize_bottom)
        button, corner = action_button(self.enlarge), QWidget()
        button.setProperty("role", "fold")
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        corner.setLayout(row(button, 8))
        self.bottom.setCornerWidget(corner)
        self.bottom.currentChanged.connect(self._follow_tab)
        self._left.splitterMoved.connect(self._note_drag)

    def reveal(self, panel: QWidget) -> None:
        for tabs in (self.forms, self.bottom):
            if tabs.indexOf(panel) >= 0:
                tabs.setCurrentWidget(panel)
        for part in self.hideable:
            if part.isAncestorOf(panel):
                part.show()

    def share_out_room(self) -> None:
        """The panels' first sizes. The canvas gets all that the others can spare."""
        self._follow_tab()
        self.enlarge.setChecked(False)
        width, height = self.window().width(), self.window().height() - _BARS_HEIGHT
        layers = self.fontMetrics().horizontalAdvance("SoftmaxWithLoss") + 84
        side, bottom = max(2 * layers + 20, width // 4), max(height // 4, 176)
        self._usual_height = bottom
        self.setSizes([width - side, side])
        self._top.setSizes([layers, width - side - layers])
        self._left.setSizes([height - bottom, bottom])
        self.side.setSizes([height - _PAD_HEIGHT, _PAD_HEIGHT])

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_tab()  # for the panels that were added meanwhile

    def _follow_tab(self) -> None:
        for panel in map(self.bottom.widget, range(self.bottom.count())):
            assert panel  # only the one that is showing may claim a least size
            policy = (
                QSizePolicy.Policy.Preferred if panel is self.bottom.currentWidget() else QSizePolicy.Policy.Ignored
            )
            panel.setSizePolicy(policy, policy)
        wants_room = getattr(self.bottom.currentWidget(), "wants_room", False)
        if wants_room != self._wanted_room:
            self._wanted_room = wants_room
            self.enlarge.setChecked(wants_room)

    def _note_drag(self) -> None:
        """Notices come and go and change the share too, but that is not the user's choice."""
        if self.enlarge.isChecked():
            above, below = self._left.sizes()
            self._large_share = below / (above + below)

    def _resize_bottom(self, is_large: bool) -> None:
        set_icon(self.enlarge, "chevron-double-down" if is_large else "chevron-double-up")
        above, below = self._left.sizes()
        if is_large and below:
            self._usual_height = below
        self.bottom.setVisible(is_large or not self.bottom.isHidden())
        wanted = (max if is_large else min)(self._usual_height, round((above + below) * self._large_share))
        self._left.setSizes([above + below - wanted, wanted])


def _filled(splitter: QSplitter, name: str, *parts: QWidget, grows: int) -> QSplitter:
    splitter.setObjectName(name)
    splitter.setChildrenCollapsible(False)
    splitter.setHandleWidth(1)
    for part in parts:
        splitter.addWidget(part)
    splitter.setStretchFactor(grows, 1)
    return splitter
