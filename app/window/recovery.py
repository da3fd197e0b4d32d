"""Autosave. Unsaved edits are kept in the user's folder, and offered back if their window never closed."""

from __future__ import annotations

import hashlib
import os
import secrets
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QLockFile, QObject, QTimer

from ...canvas.stored_arrangement import from_json
from ...engine.own_files import read_json, write_json
from ...engine.paths import user_folder
from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.files import make_folder
from ..training.threads import Job

if TYPE_CHECKING:
    from .main_window import MainWindow

FORMAT = 1
TOPIC = "recovery"
_DELAY_MS = 1000


class Recovery(QObject):
    """Each window holds a lock while it lives, which tells its files from those that a crash left."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace = window, window.workspace
        self._folder, self._owner = user_folder() / "recovery", secrets.token_hex(6)
        self._lock = self._lock_of(self._owner)
        self._path: Path | None = None
        self._timer = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._timer.timeout.connect(self._keep)
        self.workspace.changed.connect(self._follow)
        self.workspace.settling.connect(self._keep_before_saving)
        self.workspace.saved.connect(self._keep)
        self.workspace.opened.connect(self._start)
        window.interrupted.connect(self._leave_behind)
        window.closed.connect(self._close)

    def _lock_of(self, owner: str) -> QLockFile:
        lock = QLockFile(str(self._folder / f"{owner}.lock"))
        lock.setStaleLockTime(0)  # a lock is stale when its process is gone, however young or old it is
        return lock

    def _start(self) -> None:
        assert self.workspace.project
        self._drop(self._path)
        key = hashlib.sha256(os.fsencode(self.workspace.project.net_path)).hexdigest()[:16]
        self._path = self._folder / f"{key}.{self._owner}.json"
        owners = (path.stem for path in self._folder.glob("*.lock"))
        living = {self._owner, *(each for each in owners if not self._lock_of(each).tryLock(0))}  # removes stale locks
        if left := [path for path in self._folder.glob(f"{key}.*.json") if path.suffixes[0][1:] not in living]:
            with suppress(OSError):
                self._offer(max(left, key=lambda path: path.stat().st_mtime))

    def _offer(self, path: Path) -> None:
        time = datetime.fromtimestamp(path.stat().st_mtime).strftime("%Y-%m-%d at %H:%M")
        choices = {"Restore them": partial(self._restore, path), "Discard them": partial(self._drop, path)}
        text = f"Blobwire did not close properly. It kept your unsaved edits of {time}."
        self.window.notices.tell(TOPIC, text, choices, "warning")

    def _restore(self, path: Path) -> None:
        try:
            kept = read_json(path, FORMAT, "autosave file", net=str, solver=str, layout=dict)
            net = self.workspace.model.net.with_text(kept["net"])
            arrangement = from_json(kept["layout"], net)
        except BlobwireError as error:
            self.window.notices.error(TOPIC, str(error))
            return
        self.workspace.model.commit("Restore unsaved edits", net, SolverDocument(kept["solver"]), arrangement)
        self._keep(instead_of=path)

    def _follow(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _keep(self, instead_of: Path | None = None) -> None:
        path, (net, solver) = self._path, self.workspace.contents
        if path is None or not self.workspace.is_modified:
            self._drop(path)
            self._drop(instead_of)
            return
        content = {"net": net.text, "solver": solver.text, "layout": self.workspace.model.positions_json()}
        self.window.background.submit(Job(partial(self._write, path, content, instead_of), failed=self._report))

    def _keep_before_saving(self, to_run: bool) -> None:
        """Files are replaced one by one. A death between two must not leave half of the newest edits."""
        if not to_run and self.workspace.is_modified:
            self._keep()
            with suppress(BlobwireError):  # the window was told to end, and the save goes on
                self.window.background.call(lambda: None)  # jobs run in turn

    def _write(self, path: Path, content: dict[str, Any], instead_of: Path | None) -> None:
        make_folder(self._folder)
        if not self._lock.isLocked():
            self._lock.tryLock(0)
        if instead_of:
            with suppress(OSError):
                instead_of.replace(path)  # in one step, so that another crash cannot leave both
        write_json(path, FORMAT, content)

    def _report(self, message: str) -> None:
        self.window.say(f"Autosave failed. {message}")

    def _drop(self, path: Path | None) -> None:
        def remove() -> None:
            with suppress(OSError):
                if path:
                    path.unlink()

        self.window.background.submit(Job(remove))

    def _leave_behind(self) -> None:
        self._keep()
        self._path = None

    def _close(self) -> None:
        self._timer.stop()
        self._drop(self._path)
        self.window.background.submit(Job(self._lock.unlock))
