"""The net that answers the pad: one picture at a time, on the engine thread, with live or saved weights."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from ...engine.net import Net
from ...engine.recognition.classifier import Classifier
from ...engine.results import Trained
from ...proto.errors import BlobwireError
from ...proto.messages import NetParameter
from .threads import Job, Worker


class Recognizer(QObject):
    changed = Signal()

    def __init__(self, engine: Worker) -> None:
        super().__init__(engine)
        self.engine = engine
        self.source = ""  # where the weights are from, in a few words; empty while there are none
        self.trained: Trained | None = None
        self._classifier: _Lazy | None = None

    @property
    def classifier(self) -> Callable[[], Classifier]:
        """Gives that of the present weights. Call it on the engine thread."""
        assert self._classifier
        return self._classifier.get

    def use(
        self, net: NetParameter, weights: Path | Net, folder: Path | None, source: str, device: str = "cpu"
    ) -> None:
        """Nothing is read or built until the first question."""
        self.trained = Trained(net, weights, folder, device)
        self._classifier = _Lazy(self.trained.classifier)
        self.source = source
        self.changed.emit()

    def forget(self) -> None:
        self.trained, self._classifier, self.source = None, None, ""
        self.changed.emit()

    def ask(
        self,
        topic: Hashable,
        question: Callable[[Classifier], Any],
        done: Callable[[Any], object],
        failed: Callable[[str], object],
    ) -> None:
        """`question` runs on the engine thread, also during training. On each topic, the newest one wins."""
        classifier = self._classifier
        if classifier is None:
            failed("There are no trained weights yet. Press Train (F5).")
            return

        def if_current(receive: Callable[[Any], object]) -> Callable[[Any], object]:
            return lambda result: classifier is self._classifier and receive(result)

        self.engine.request(topic, Job(lambda: question(classifier.get()), if_current(done), if_current(failed)))


class _Lazy:
    """Keeps a failure too, so that a net which reads no pictures is not built again at each move of the pen."""

    def __init__(self, make: Callable[[], Classifier]) -> None:
        self._state: Callable[[], Classifier] | Classifier | str = make

    def get(self) -> Classifier:
        if callable(self._state):
            try:
                self._state = self._state()
            except BlobwireError as error:
                self._state = str(error)
        if isinstance(self._state, str):
            raise BlobwireError(self._state)
        return self._state
