"""How the panels follow one another: from a problem to its field, and from a layer to its form."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QIcon

from ...engine.problems import Problem, Severity
from ..panels.problems import SEVERITY_ICONS
from ..widgets.appearance import appearance, icon, theme

if TYPE_CHECKING:
    from .main_window import MainWindow


class PanelLinks(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window
        window.model.report_changed.connect(self._count_problems)
        window.model.selection_changed.connect(self._follow_selection)
        window.editor.layer_activated.connect(self._edit_layer)
        window.problems.chosen.connect(self.go_to)
        window.forms.currentChanged.connect(self._make_room_for_text)
        window.pad.loading.connect(lambda: window.show_panel(window.pad))
        appearance().changed.connect(self._follow_theme)
        self._follow_theme()

    def go_to(self, problem: Problem) -> None:
        """Show the field that a problem is about, or its line if no field of a form stands for it."""
        window = self.window
        if problem not in window.model.problems:
            window.show_panel(window.problems)
            return
        layer = window.model.layer_of(problem)
        if not problem.in_solver:
            window.model.select([] if layer is None else [layer])
        if layer is not None:
            window.editor.reveal(layer)
        form, text = (
            (window.solver_form, window.solver_text) if problem.in_solver else (window.inspector, window.net_text)
        )
        diagnostic = text.diagnostic_of(problem)
        if not text.isVisible() and not diagnostic:
            window.show_panel(form)
            form.reveal(problem.field)
        elif problem.line:
            window.show_panel(text)
            text.go_to(problem.line, diagnostic.span.column if diagnostic else 1)

    def _count_problems(self) -> None:
        window = self.window
        problems, tab = window.model.problems, window.bottom.indexOf(window.problems)
        worst = next((severity for severity in Severity if any(p.severity is severity for p in problems)), None)
        window.bottom.setTabText(tab, f"Problems ({len(problems):,})" if problems else "Problems")
        window.bottom.setTabIcon(tab, icon(SEVERITY_ICONS[worst], theme().severity(worst)) if worst else QIcon())

    def _follow_selection(self) -> None:
        window = self.window
        if window.model.selection and window.forms.currentWidget() is window.solver_form:
            window.forms.setCurrentWidget(window.inspector)

    def _make_room_for_text(self) -> None:
        window = self.window
        window.pad.setHidden(window.forms.currentWidget() in (window.net_text, window.solver_text))

    def _edit_layer(self) -> None:
        window = self.window
        if window.net_text.isVisible():
            window.net_text.setFocus()
        else:
            window.show_panel(window.inspector)
            window.inspector.reveal_main_field()

    def _follow_theme(self) -> None:
        self.window.editor.set_theme(theme())
        self._count_problems()
