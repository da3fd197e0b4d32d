"""Work off the GUI thread. Results and errors come back to it; an unforeseen exception is raised there."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from ...canvas.waiting import wait_for
from ...proto.errors import BlobwireError

_Result = TypeVar("_Result")


class Courier(QObject):
    """Calls functions on the GUI thread, on behalf of any thread, until it is closed."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_open = True
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def post(self, function: Callable[..., object], *arguments: object) -> None:
        if self.is_open:
            self._posted.emit(partial(function, *arguments))

    def close(self) -> None:
        self.is_open = False

    def _deliver(self, call: Callable[[], object]) -> None:
        if self.is_open:
            call()


@dataclass(frozen=True)
class Job:
    work: Callable[[], Any]
    done: Callable[[Any], object] = lambda result: None
    failed: Callable[[str], object] = lambda message: None

    def run(self, courier: Courier) -> None:
        try:
            result = self.work()
        except BlobwireError as error:
            courier.post(self.failed, str(error))
        except MemoryError:
            courier.post(self.failed, "There is not enough memory. Try a smaller batch_size.")
        except SystemExit as error:  # from a Python layer; the thread must outlive it
            courier.post(self.failed, f"The net's Python code called exit({error.code!r}).")
        except Exception as error:
            courier.post(self.failed, f"An unexpected error stopped it: {error}")
            courier.post(_raise, error)
        else:
            courier.post(self.done, result)


def _raise(error: Exception) -> None:
    raise error


class Worker(QObject):
    """One thread that runs jobs in turn. Every kernel runs on one worker, since numba may abort with two."""

    def __init__(self, parent: QObject, name: str) -> None:
        super().__init__(parent)
        self.courier = Courier(self)
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._short: dict[Hashable, Job] = {}
        self._is_serving = False
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        self._jobs.put(job)

    def request(self, topic: Hashable, job: Job) -> None:
        """A short job, which may run inside a long one. It replaces any on the same topic that has not begun."""
        self._short[topic] = job
        self._jobs.put(_SERVE)

    def call(self, work: Callable[[], _Result]) -> _Result:
        """For work that the user must wait for: the window keeps painting. A failure is raised as BlobwireError."""
        results: list[_Result] = []
        failures: list[str] = []
        self.submit(Job(work, results.append, failures.append))
        wait_for(lambda: bool(results or failures) or not self.courier.is_open)
        if not results:
            raise BlobwireError(failures[0] if failures else "The window was closed meanwhile.")
        return results[0]

    def serve(self) -> None:
        """Run the short jobs that are waiting. Long jobs call this often."""
        if self._short and not self._is_serving:
            self._is_serving = True
            for topic in list(self._short):
                self._short.pop(topic).run(self.courier)
            self._is_serving = False

    def close(self, patience: float | None = None) -> None:
        """Wait for the jobs that were submitted, for at most so many seconds, and drop their results."""
        self.courier.close()
        self._jobs.put(None)
        self._thread.join(patience)

    def _run(self) -> None:
        while job := self._jobs.get():
            if job is _SERVE:
                self.serve()
            else:
                job.run(self.courier)
            del job  # it may hold a whole net


_SERVE = Job(lambda: None)
