"""Facts about data sources, probed in the background so that the window never waits for a disk."""

from collections.abc import Hashable
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from PySide6.QtCore import QObject, QTimer, Signal

from ..engine.layer import DataFacts, SourceLayer
from ..proto.errors import BlobwireError

_POLL_MS = 20
_Answer = DataFacts | Exception


class BackgroundFacts(QObject):
    """Call it as analysis calls its `facts`. It gives None at first, and emits `found` when it knows more."""

    found = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.folder: Path | None = None
        self._known: dict[Hashable, _Answer] = {}
        self._asked: set[Hashable] = set()
        self._answers: SimpleQueue[tuple[Hashable, _Answer]] = SimpleQueue()
        self._waiting = 0
        # Threads leave their answers in a queue, so that one which outlives the window touches no Qt object.
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._collect)

    @property
    def busy(self) -> bool:
        return self._waiting > 0

    def __call__(self, layer: SourceLayer) -> DataFacts | None:
        key = (self.folder, layer.type_name, layer.probe_key())
        if key not in self._asked:
            self._asked.add(key)
            self._waiting += 1
            self._timer.start()
            Thread(target=_probe, args=(layer, self.folder, key, self._answers), daemon=True).start()
        answer = self._known.get(key)
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return answer

    def forget(self) -> None:
        """Probe again when next asked. The old answers serve until then, so that shapes do not flicker."""
        self._asked.clear()

    def _collect(self) -> None:
        if self._answers.empty():
            return
        while not self._answers.empty():
            key, answer = self._answers.get()
            self._known[key] = answer
            self._waiting -= 1
        if not self.busy:
            self._timer.stop()
        self.found.emit()


def _probe(layer: SourceLayer, folder: Path | None, key: Hashable, answers: SimpleQueue) -> None:
    try:
        answers.put((key, layer.probe(folder)))
    except BlobwireError as error:
        answers.put((key, error))
    except Exception as error:
        answers.put((key, BlobwireError(f"Its data could not be read: {error}")))
