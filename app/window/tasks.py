"""Long work with a progress notice and a Cancel button, while the window stays usable."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from ...engine.progress import Cancelled, Progress
from ..training.threads import Job, Worker
from ..widgets.notices import Choices, Notices

_BUSY = "busy"
_REPORT_SECONDS = 0.1
_PATIENCE_SECONDS = 3  # for a cancelled task to clean up; a silent server could hold it for much longer


@dataclass
class _Task:
    title: str
    worker: Worker
    has_own_thread: bool
    only_reads: bool
    is_cancelled: bool = False
    reported_at: float = 0


class Tasks(QObject):
    """There is at most one task with each title."""

    changed = Signal()

    def __init__(self, notices: Notices) -> None:
        super().__init__(notices)
        self.notices = notices
        self.running: dict[str, _Task] = {}

    def start(
        self,
        title: str,
        work: Callable[[Progress], Any],
        done: Callable[[Any], object],
        *,
        worker: Worker | None = None,
        remedies: Choices | None = None,
        at_once: bool = False,
        only_reads: bool = False,
    ) -> None:
        """`work` gets a thread of its own unless a `worker` is given, which must be the engine if it runs a net.

        If it raises BlobwireError, a notice shows the message, with buttons for the `remedies`. With `at_once` it
        does not wait for the worker's long job, such as a training, but holds that up. A task that `only_reads`
        makes no files, so it may be cancelled without a question.
        """
        if title in self.running:
            text = f"“{title}” is in progress already. Let it finish or cancel it, and then try again."
            self.notices.tell(_BUSY, text, severity="warning")
            return
        self.notices.dismiss(_BUSY)
        task = self.running[title] = _Task(title, worker or Worker(self, title), worker is None, only_reads)
        self.notices.dismiss(title)
        self._show(task, "", 0, 0)

        def fail(message: str) -> None:
            self.notices.error(title, message, remedies)

        progress = partial(self._report, task)
        submit = partial(task.worker.request, title) if at_once else task.worker.submit
        submit(Job(lambda: work(progress), partial(self._end, task, done), partial(self._end, task, fail)))
        self.changed.emit()

    @property
    def writing(self) -> list[str]:
        """The titles of the tasks whose work is lost if they are cancelled."""
        return [title for title, task in self.running.items() if not task.only_reads]

    def cancel(self, title: str, patience: float = 0) -> None:
        if task := self.running.get(title):
            task.is_cancelled = True
            self._remove(task, patience)

    def cancel_all(self) -> None:
        for title in list(self.running):
            self.cancel(title, _PATIENCE_SECONDS)

    def _report(self, task: _Task, stage: str, done: int, total: int) -> None:
        if task.is_cancelled:
            raise Cancelled
        if not task.has_own_thread:
            task.worker.serve()
        if (now := time.monotonic()) - task.reported_at > _REPORT_SECONDS:
            task.reported_at = now
            task.worker.courier.post(self._show, task, stage, done, total)

    def _show(self, task: _Task, stage: str, done: int, total: int) -> None:
        if not task.is_cancelled:
            text = f"{task.title}: {stage}" if stage else task.title
            self.notices.progress(task.title, text, done, total, partial(self.cancel, task.title))

    def _end(self, task: _Task, receive: Callable[[Any], object], result: object) -> None:
        if not task.is_cancelled:
            self._remove(task, _PATIENCE_SECONDS)
            receive(result)

    def _remove(self, task: _Task, patience: float) -> None:
        del self.running[task.title]
        self.notices.dismiss(task.title)
        if task.has_own_thread:
            task.worker.close(patience)
            task.worker.deleteLater()
        self.changed.emit()
