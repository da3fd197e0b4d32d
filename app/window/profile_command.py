"""Profile: each layer's measured time, beside its node and in the inspector."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from ...engine.net import Net
from ...engine.progress import Progress
from ...engine.timing import Seconds, layer_times
from ...proto.messages import NetState
from ...proto.net_document import NetDocument
from ..widgets.parts import action, finish_typing
from ..widgets.quantities import milliseconds

if TYPE_CHECKING:
    from .main_window import MainWindow

TITLE = "Timing the layers"
_SECONDS, _MOST_REPEATS = 1.5, 50


class ProfileCommand(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.model = window, window.model
        self.action = action(window, "Pro&file", self._start, "F8", icon="timer-outline")
        self.action.setToolTip("Measure the time that each layer takes")
        window.menus["Train"].addAction(self.action)
        window.toolbar.add(self.action)
        for signal in (window.training.state_changed, window.page_changed):
            signal.connect(lambda: self.action.setEnabled(window.is_editing and not window.training.is_active))
        self.model.net_changed.connect(self._forget)

    def _start(self) -> None:
        finish_typing()
        window, net = self.window, self.model.net
        if window.readiness.check("profile", with_solver=False) and window.consent.to_run(net.message):
            measure = partial(
                _measure, net, self.model.report.analyses[0].state, self.model.facts.folder, window.device
            )
            window.tasks.start(TITLE, measure, self._show, worker=window.engine, only_reads=True)

    def _show(self, times: dict[int, Seconds]) -> None:
        self.window.editor.set_notes({layer: milliseconds(sum(seconds)) for layer, seconds in times.items()})
        self.window.inspector.show_times(times)
        forward, backward = (milliseconds(sum(each)) for each in zip(*times.values(), strict=True))
        text = f"One batch takes {forward} forward and {backward} backward, with each layer run by itself."
        self.window.notices.tell(TITLE, f"{text} Training fuses layers, and is faster.")

    def _forget(self) -> None:
        """The times are those of the net as it was."""
        self.window.tasks.cancel(TITLE)
        if self.window.inspector.times:
            self.window.notices.dismiss(TITLE)
            self.window.editor.set_notes({})
            self.window.inspector.show_times({})


def _measure(
    document: NetDocument, state: NetState, folder: Path | None, device: str, progress: Progress
) -> dict[int, Seconds]:
    with Net(document.message, state.phase, level=state.level, stages=state.stage, folder=folder, device=device) as net:
        once = sum(sum(seconds) for _, seconds in layer_times(net, 1, progress))
        times = layer_times(net, min(max(int(_SECONDS / (once or 1)), 1), _MOST_REPEATS), progress)
        layers = {id(report.layer): document.layers[index].id for index, report in net.analysis.layers.items()}
        own = zip(net.nodes, times, strict=True)
        return {layers[id(node.layer)]: seconds for node, (_, seconds) in own if id(node.layer) in layers}
