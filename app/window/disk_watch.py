"""Notices when another program, or another window, changes the open files."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from ...proto.errors import BlobwireError
from .workspace import Contents, read_contents

if TYPE_CHECKING:
    from .main_window import MainWindow

TOPIC = "changed on disk"
_POLL_MS = 700  # a file watcher loses files that editors save by renaming, and misses those on network drives


class DiskWatch(QObject):
    """A file without unsaved edits is reloaded, as a step that can be undone. Otherwise the user chooses."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self._stamps: list[tuple[int, int, int]] = []
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(self._poll)
        timer.start()
        window.closed.connect(timer.stop)
        for signal in (self.workspace.opened, self.workspace.saved):
            signal.connect(self._is_touched)

    def _poll(self) -> None:
        if self._is_touched():
            self.check()

    def _is_touched(self) -> bool:
        """Since this was last asked."""
        before = self._stamps
        if project := self.workspace.project:
            with suppress(OSError):
                found = [path.stat() for path in (project.net_path, project.solver_path) if path]
                self._stamps = [(each.st_ino, each.st_mtime_ns, each.st_size) for each in found]
        return self._stamps != before

    def check(self) -> list[str]:
        """Returns the names of the files that changed both here and on disk. One that is gone is no conflict."""
        workspace, project = self.workspace, self.workspace.project
        assert project
        try:
            on_disk = read_contents(project)
        except BlobwireError:
            return []
        names = [path.name if path else "" for path in (project.net_path, project.solver_path)]
        changed = on_disk.differences(workspace.on_disk)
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
