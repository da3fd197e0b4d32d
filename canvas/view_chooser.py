"""The choice of which state of the net the canvas shows."""

from PySide6.QtWidgets import QComboBox, QWidget

from ..engine.check import describe_state
from ..proto.messages import NetState
from .model import EditorModel


class ViewChooser(QComboBox):
    """Offers every layer, each phase, and each stage and level that the net's rules tell apart."""

    USUAL = ("All layers", "TRAIN", "TEST")

    def __init__(self, model: EditorModel, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.model = model
        self._states: dict[str, NetState | None] = {}
        self.setToolTip("Show the layers of one phase or stage")
        self.setAccessibleName("Layers shown")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.textActivated.connect(self.choose)
        model.report_changed.connect(self._refill)
        self._refill()

    def choose(self, name: str) -> None:
        self.model.set_view(self._states.get(name))

    def _refill(self) -> None:
        view = self.model.view
        states: dict[str, NetState | None] = {self.USUAL[0]: None}
        states |= {describe_state(state): state for state in [*self.model.graph.states, *([view] if view else [])]}
        if list(states) != list(self._states):
            self.clear()
            self.addItems(list(states))
        self._states = states
        self.setCurrentText(describe_state(view) if view else self.USUAL[0])
