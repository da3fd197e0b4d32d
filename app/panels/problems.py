"""The list of problems, with their fixes."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QHeaderView, QTreeWidget, QTreeWidgetItem

from ...canvas.model import EditorModel
from ...engine.problems import Problem, Severity
from ..widgets.appearance import icon, theme
from ..widgets.panel import Panel, hint, show_either
from ..widgets.parts import column, tool_button, tooltip

SEVERITY_ICONS = {Severity.ERROR: "close-circle", Severity.WARNING: "alert", Severity.NOT_IN_CAFFE: "information"}
_MOST_ROWS = 100


class ProblemsPanel(Panel):
    """A click selects the layer, Enter or a double click goes to the field, and Space applies the fix."""

    chosen = Signal(object)
    gives_way_to_plots = True  # when training starts

    def __init__(self, model: EditorModel) -> None:
        super().__init__(model.report_changed)
        self.model = model
        self.shown: list[Problem] = []
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setWordWrap(True)
        self.table.setAllColumnsShowFocus(True)
        self.table.setHeaderLabels(["Where", "Problem", "Line", "Fix"])
        header = self.table.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        header.setMaximumSectionSize(2000)
        header.sectionResized.connect(lambda: self.table.scheduleDelayedItemsLayout())
        self.table.itemClicked.connect(self._select)
        self.table.itemActivated.connect(lambda item: self.chosen.emit(self._problem(item)))
        self.table.installEventFilter(self)
        self._hint = hint("No problems. Mistakes are listed here as you edit, most of them with a fix.")
        self.setLayout(column(self._hint, self.table))

    def refresh(self) -> None:
        problems = sorted(self.model.problems, key=lambda problem: problem.severity is not Severity.ERROR)
        self.shown, current = problems[:_MOST_ROWS], self.table.currentIndex().row()
        if had_focus := self.isAncestorOf(QApplication.focusWidget() or self.window()):
            self._hint.setFocus()  # or else it leaves the panel with the button that was clicked
        self.table.clear()
        for problem in self.shown:
            where = "solver" if problem.in_solver else "net" if problem.layer is None else problem.layer[:40]
            item = QTreeWidgetItem(self.table, [where, problem.message, str(problem.line or "")])
            item.setIcon(0, icon(SEVERITY_ICONS[problem.severity], theme().severity(problem.severity)))
            item.setToolTip(1, tooltip(problem.message))
            if problem.fix:
                fix = tool_button(problem.fix.label[:60], partial(self.model.apply_fix, problem), "auto-fix", "link")
                self.table.setItemWidget(item, 3, fix)
        if hidden := len(problems) - len(self.shown):
            QTreeWidgetItem(self.table, ["", f"There are {hidden:,} more."]).setDisabled(True)
        if self.shown and current >= 0 and (near := self.table.topLevelItem(min(current, len(self.shown) - 1))):
            self.table.setCurrentItem(near)
        show_either(self.table, self._hint, bool(problems))
        self.setFocusProxy(self.table if problems else self._hint)
        if had_focus:
            self.setFocus()

    def _problem(self, item: QTreeWidgetItem) -> Problem:
        return self.shown[self.table.indexOfTopLevelItem(item)]

    def _select(self, item: QTreeWidgetItem) -> None:
        if (layer := self.model.layer_of(self._problem(item))) is not None:
            self.model.select([layer])

    def eventFilter(self, watched: object, event: object) -> bool:
        is_space = isinstance(event, QKeyEvent) and (event.type(), event.key()) == (
            event.Type.KeyPress,
            Qt.Key.Key_Space,
        )
        if is_space and (item := self.table.currentItem()) and self._problem(item).fix:
            self.model.apply_fix(self._problem(item))
            return True
        return False
