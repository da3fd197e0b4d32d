"""What is open: a net, its solver and its arrangement under one undo history. Every panel is a view of it."""

import time
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack

from ..engine.analysis import LayerReport
from ..engine.check import Report, check_document
from ..engine.problems import Problem
from ..proto.document import SolverDocument
from ..proto.legacy_text import as_opened
from ..proto.messages import NetState
from ..proto.net_document import NetDocument
from . import arrangement as arranging
from .arrangement import Arrangement
from .deploy_view import deploy_view
from .facts import BackgroundFacts
from .graph import Graph, graph_of
from .history import Snapshot, Step
from .stored_arrangement import from_json, to_json

_UNDO_STEPS = 1000
_MERGE_PAUSE_SECONDS = 1.5


class EditorState(QObject):
    """Signals come once all the attributes are up to date."""

    loaded = Signal()
    net_changed = Signal()
    solver_changed = Signal()
    report_changed = Signal()  # after an edit, and when facts about the data arrive or the view changes
    selection_changed = Signal()
    changed = Signal()  # last, after any of the above but the selection, and when nodes move
    refused = Signal(str)
    noticed = Signal(str)  # something that an edit did, which the user might not expect

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.undo_stack = QUndoStack(self)
        self.undo_stack.setUndoLimit(_UNDO_STEPS)
        self.facts = BackgroundFacts(self)
        self.facts.found.connect(self._check_again)
        self.selection: tuple[int, ...] = ()
        self.view: NetState | None = None  # None shows every layer
        self.shows_deploy = False  # then `view` is the state that the deploy net is derived from
        self._now = Snapshot(NetDocument(), SolverDocument(), Arrangement())
        self.graph = graph_of(self.net)
        self._check()
        self._burst, self._last_edit = 0, 0.0

    @property
    def net(self) -> NetDocument:
        return self._now.net

    @property
    def solver(self) -> SolverDocument:
        return self._now.solver

    @property
    def arrangement(self) -> Arrangement:
        return self._now.arrangement

    @property
    def problems(self) -> list[Problem]:
        return self.report.problems

    @property
    def shown(self) -> tuple[Graph, Report]:
        """What the canvas draws: the net itself, or the deploy net that it gives."""
        return self._deployed if self.shows_deploy and self._deployed else (self.graph, self.report)

    def shown_report(self, layer: int) -> LayerReport | None:
        """A layer's shapes and costs in the net that the canvas draws."""
        graph, report = self.shown
        return report.layer(graph.net.index[layer]) if layer in graph.layers else None

    def layer_report(self, layer: int) -> LayerReport | None:
        return self.report.layer(self.net.index[layer])

    def layer_of(self, problem: Problem) -> int | None:
        return None if problem.index is None else self.net.layers[problem.index].id

    def positions_json(self) -> dict[str, Any]:
        return to_json(self.arrangement, self.net)

    def load(
        self,
        net: NetDocument,
        solver: SolverDocument | None = None,
        folder: Path | None = None,
        positions: Mapping[str, Any] | None = None,
    ) -> None:
        """Start a new history. `positions` is what `positions_json` gave; if it is unfit, BlobwireError is raised."""
        modern = as_opened(net)
        arrangement = from_json(positions, modern) if positions else Arrangement()
        self.facts.folder = folder
        self.facts.forget()
        self.view, self.shows_deploy = None, False
        self.select(())
        self.undo_stack.clear()
        self.graph = graph_of(modern)
        place = arranging.arranged if arrangement.automatic else arranging.completed
        self._show(Snapshot(modern, solver or SolverDocument(), place(self.graph, arrangement)))
        self.loaded.emit()

    def refresh_facts(self, folder: Path | None = None) -> None:
        """Look at the data again, after it changed on disk or the net moved to another `folder`."""
        self.facts.folder = folder or self.facts.folder
        self.facts.forget()
        self._check_again()

    def select(self, layers: Iterable[int]) -> None:
        selection = tuple(layer for layer in dict.fromkeys(layers) if layer in self.graph.layers)
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    def set_view(self, state: NetState | None, deploy: bool = False) -> None:
        """Show and check one state, or with None every layer. With `deploy`, show only what predicts in that state."""
        self.view, self.shows_deploy = state, deploy and state is not None
        self._check_again()

    def commit(
        self,
        label: str,
        net: NetDocument | None = None,
        solver: SolverDocument | None = None,
        arrangement: Arrangement | None = None,
        merge_key: Hashable = None,
    ) -> None:
        """Make any change as one undo step. New layers are given places."""
        net, arrangement = net or self.net, arrangement or self.arrangement
        if net.index.keys() - arrangement.positions.keys():
            arrangement = arranging.completed(graph_of(net), arrangement)
        after = Snapshot(net, solver or self.solver, arrangement)
        if after.same_as(self._now):
            return
        self._burst += time.monotonic() - self._last_edit > _MERGE_PAUSE_SECONDS
        self.undo_stack.push(Step(label, self._now, after, self._show, merge_key and (merge_key, self._burst)))
        self._last_edit = time.monotonic()

    def _show(self, snapshot: Snapshot) -> None:
        before, self._now = self._now, snapshot
        new_net, new_solver = snapshot.net is not before.net, snapshot.solver is not before.solver
        if self.graph.net is not snapshot.net:
            self.graph = graph_of(snapshot.net)
        if new_net or new_solver:
            self._check()
        self.select(self.selection)
        if new_net:
            self.net_changed.emit()
        if new_solver:
            self.solver_changed.emit()
        if new_net or new_solver:
            self.report_changed.emit()
        self.changed.emit()

    def _check(self) -> None:
        states = None if self.view is None else [self.view]
        self.report = check_document(self.net, self.facts, states, self.solver if self.solver.text.strip() else None)
        self._deployed = deploy_view(self.graph, self.report, self.facts) if self.shows_deploy else None

    def _check_again(self) -> None:
        self._check()
        self.report_changed.emit()
        self.changed.emit()
