"""Opening a project runs none of its code. The user is asked before anything does."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ...canvas.graph import layer_class
from ...engine.custom.consent import trust, trusted_folders
from ...engine.custom.finding import allow_code
from ...proto.errors import BlobwireError
from ...proto.messages import NetParameter
from ..widgets.dialogs import ask

if TYPE_CHECKING:
    from .main_window import MainWindow

_ALWAYS = "Always for this project"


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
        if not code or self._is_trusted():
            return []
        return [name for name in dict.fromkeys(code) if name not in self._allowed]

    def _is_trusted(self) -> bool:
        """For good, as by `blobwire trust`."""
        with suppress(BlobwireError):
            if project := self._window.workspace.project:
                return any(map(project.folder.is_relative_to, trusted_folders()))
        return False

    def to_run(self, net: NetParameter) -> bool:
        project = self._window.workspace.project
        if not (project and (missing := self.missing(net))):
            return True
        detail = f"It runs {', '.join(missing[:8])}{' and more' if missing[8:] else ''}."
        detail += " Such code can do anything that you can do on this computer, so run it only if you trust it."
        answers = ["Run it"] if project.is_bare else ["Run it", _ALWAYS]  # a bare net's folder may be Downloads
        answer = ask(self._window, "Run this net's Python code?", detail, *answers, cancels_by_default=True)
        if answer is None:
            return False
        self._allowed.update(missing)
        allow_code(project.folder)
        if answer == _ALWAYS:
            try:
                trust(project.folder)
            except BlobwireError as error:
                self._window.notices.error("consent", str(error))
        return True
