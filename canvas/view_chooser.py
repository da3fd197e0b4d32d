"""The choice of which state of the net the canvas shows."""

from PySide6.QtWidgets import QComboBox, QWidget

from ..engine.check import describe_state
from ..proto.messages import TEST, NetState
from .model import EditorModel


class ViewChooser(QComboBox):
    """Offers every layer, each phase, each stage and level that the net's rules tell apart, and the deploy net."""

    USUAL = ("All layers", "TRAIN", "TEST", "Deploy")

    def __init__(self, model: EditorModel, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._editing = model
        self._states: dict[str, NetState | None] = {}
        self.setToolTip("Show the layers of one phase or stage")
        self.setAccessibleName("Layers shown")
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.textActivated.connect(self.choose)
        model.report_changed.connect(self._refill)
        self._refill()

    def choose(self, name: str) -> None:
        self._editing.set_view(self._states.get(name), deploy=name == self.USUAL[-1])

    def _refill(self) -> None:
        view = self._editing.view
        states: dict[str, NetState | None] = {self.USUAL[0]: None}
        states |= {describe_state(state): state for state in [*self._editing.graph.states, *([view] if view else [])]}
        tested = [state for state in self._editing.graph.states if state.phase == TEST]
        states[self.USUAL[-1]] = next((state for state in tested if "deploy" in state.stage), tested[0])
        if list(states) != list(self._states):
            self.clear()
            self.addItems(list(states))
        self._states = states
        chosen = describe_state(view) if view else self.USUAL[0]
        self.setCurrentText(self.USUAL[-1] if self._editing.shows_deploy else chosen)
