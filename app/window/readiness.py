"""Says why the net cannot run yet, for as long as that is so."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject

from ...engine.problems import Problem, Severity, counted

if TYPE_CHECKING:
    from .main_window import MainWindow

TOPIC = "not ready"
_MOST_SEARCHED = 50


class Readiness(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.model = window, window.model
        self._verb, self._with_solver = "", True
        self.model.report_changed.connect(self._follow)
        window.page_changed.connect(partial(window.notices.dismiss, TOPIC))
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Coming back from another program, the user may have made the database that was missing."""
        is_back = event.type() == QEvent.Type.WindowActivate
        if is_back and any(problem.severity is Severity.ERROR for problem in self.model.problems):
            self.model.refresh_facts()
        return False

    def check(self, verb: str, with_solver: bool = True) -> bool:
        """Whether the editor's net has layers and no errors. If not, a notice names the first."""
        self._verb, self._with_solver = verb, with_solver
        if self._tell():
            self.window.show_panel(self.window.problems)
            self.model.refresh_facts()  # the data may have been put in place since it was last looked for
            return False
        if with_solver:
            self.window.workspace.settling.emit(True)
        return True

    def _follow(self) -> None:
        if TOPIC in self.window.notices.texts:
            self._tell()

    def _tell(self) -> bool:
        notices = self.window.notices
        errors = [each for each in self.model.problems if each.severity is Severity.ERROR]
        errors = [each for each in errors if self._with_solver or not each.in_solver]
        if not self.model.net.layers and not self.model.net.diagnostics:
            notices.tell(TOPIC, f"There is nothing to {self._verb} yet. Drag some layers in from the palette.")
        elif errors:
            first, cause = self._first(errors)
            more = f" ({counted(len(errors) - 1, 'more error')} under Problems)" if errors[1:] else ""
            choices: dict[str, Callable[[], object]] = {"Show me": partial(self.window.links.go_to, first)}
            if first.fix:
                choices[first.fix.label[:40]] = partial(self.model.apply_fix, first)
            notices.error(TOPIC, f"Cannot {self._verb} yet. {cause}{more}", choices)
        else:
            notices.dismiss(TOPIC)
        return TOPIC in notices.texts

    def _first(self, errors: list[Problem]) -> tuple[Problem, str]:
        """A mistake in the text may well be the cause of the others. It is given with its file, line and column."""
        window, project = self.window, self.window.workspace.project
        for error in errors[:_MOST_SEARCHED]:
            text = window.solver_text if error.in_solver else window.net_text
            path = project and (project.solver_path if error.in_solver else project.net_path)
            if diagnostic := text.diagnostic_of(error):
                return error, str(text.document.error(diagnostic, path.name if path else None))
        return errors[0], str(errors[0])
