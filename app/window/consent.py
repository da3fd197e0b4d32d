"""Opening a project runs none of its code. The user is asked before anything does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ...canvas.graph import layer_class
from ...engine.custom.finding import allow_code
from ...proto.messages import NetParameter
from ..widgets.dialogs import ask

if TYPE_CHECKING:
    from .main_window import MainWindow


class Consent(QObject):
    """What the user has allowed, until another project is opened."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._allowed: set[str] = set()

    def forget(self) -> None:
        self._allowed.clear()

    def missing(self, net: NetParameter) -> list[str]:
        """The code that running this net would run, and that has not been allowed."""
        layers = [layer for layer in net.layer if getattr(layer_class(layer), "runs_user_code", False)]
        code = [".".join(filter(None, (x.python_param.module, x.python_param.layer))) or x.type for x in layers]
        return [name for name in dict.fromkeys(code) if name not in self._allowed]

    def to_run(self, net: NetParameter) -> bool:
        if missing := self.missing(net):
            detail = f"It runs {', '.join(missing[:8])}{' and more' if missing[8:] else ''}."
            detail += " Such code can do anything that you can do on this computer, so run it only if you trust it."
            if not ask(self._window, "Run this net's Python code?", detail, "Run it", cancels_by_default=True):
                return False
            self._allowed.update(missing)
            if project := self._window.workspace.project:
                allow_code(project.folder)
        return True
