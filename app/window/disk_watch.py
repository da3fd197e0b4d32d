"""Notices when another program, or another window, changes the open files."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import QObject, QTimer

from ...proto.errors import BlobwireError
from ...proto.files import stamp
from .workspace import Contents

if TYPE_CHECKING:
    from .main_window import MainWindow

_Document = TypeVar("_Document")
TOPIC = "changed on disk"
_POLL_MS = 700  # a file watcher loses files that editors save by renaming, and misses those on network drives


class DiskWatch(QObject):
    """A file without unsaved edits is reloaded, as a step that can be undone. Otherwise the user chooses."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self._stamps: list[object] = []
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(self._poll)
        timer.start()
        window.closed.connect(timer.stop)
        self.workspace.opened.connect(self._forget_stamps)
        self.workspace.saved.connect(self._take_stamps)

    def _poll(self) -> None:
        before = self._stamps
        self._take_stamps()
        if self._stamps != before:
            self.check()

    def _forget_stamps(self) -> None:
        """A large net was read seconds before it is shown, so the next poll compares the files themselves."""
        self._stamps = []

    def _take_stamps(self) -> None:
        if project := self.workspace.project:
            self._stamps = [stamp(path) for path in (project.net_path, project.solver_path) if path]

    def check(self) -> list[str]:
        """Returns the names of the files that changed both here and on disk. One that is gone is no conflict."""
        workspace, project = self.workspace, self.workspace.project
        assert project
        known = workspace.on_disk
        on_disk = Contents(
            _read_or(lambda: project.read_net(known.net), known.net), _read_or(project.read_solver, known.solver)
        )
        names = [path.name if path else "" for path in (project.net_path, project.solver_path)]
        changed = on_disk.differences(known)
        conditions = zip(changed, workspace.edited, on_disk.differences(workspace.contents), strict=True)
        clashes = list(itertools.compress(names, map(all, conditions)))
        self.window.notices.dismiss(TOPIC)
        if clashes:
            text = f"{' and '.join(clashes)} changed on disk, and you have unsaved edits here."
            choices = {
                "Load from disk": lambda: self._load(on_disk, changed),
                "Keep mine": lambda: self._load(on_disk, [not name or name not in clashes for name in names], changed),
            }
            self.window.notices.tell(TOPIC, text, choices, "warning")
        elif any(changed):
            self._load(on_disk, changed)
            reloaded = " and ".join(name for name, there in zip(names, changed, strict=True) if there)
            self.window.say(f"Reloaded {reloaded}, which changed on disk. Undo brings back what was here.")
        return clashes

    def _load(self, on_disk: Contents, *conditions: list[bool]) -> None:
        takes_net, takes_solver = map(all, zip(*conditions, strict=True))
        own = self.workspace.contents
        taken = Contents((on_disk if takes_net else own).net, (on_disk if takes_solver else own).solver)
        self.workspace.replace("Load from disk", taken)
        self.workspace.note_disk(on_disk)


def _read_or(read: Callable[[], _Document], known: _Document) -> _Document:
    try:
        return read()
    except BlobwireError:
        return known
