"""The editing model: a net, its solver and its arrangement under one undo history. Every panel is a view of it."""

import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoStack

from ..engine.analysis import LayerReport
from ..engine.check import Report, apply_fix, check_document
from ..engine.problems import Problem, counted
from ..proto.document import Field, SolverDocument
from ..proto.errors import BlobwireError
from ..proto.field_edits import field_path
from ..proto.legacy_text import upgraded_document
from ..proto.messages import NetState
from ..proto.net_document import NetDocument
from . import arrangement as arranging
from . import naming, pasting, wiring
from .arrangement import Arrangement, Group
from .deploy_view import deploy_view
from .facts import BackgroundFacts
from .geometry import Direction, Point
from .graph import Graph, Link, Port
from .history import Snapshot, Step

_UNDO_STEPS = 1000
_MERGE_PAUSE_SECONDS = 1.5

P = ParamSpec("P")
R = TypeVar("R")


def _edit(method: Callable[Concatenate["EditorModel", P], R]) -> Callable[Concatenate["EditorModel", P], R | None]:
    """An edit that cannot be made changes nothing, emits `refused` and gives None."""

    @wraps(method)
    def guarded(model: "EditorModel", /, *args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            return method(model, *args, **kwargs)
        except BlobwireError as error:
            model.refused.emit(str(error))
            return None

    return guarded


class EditorModel(QObject):
    """Layers are named by their identity, `net.layers[i].id`. Signals come once all the attributes are up to date."""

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
        self.was_upgraded = False
        self._now = Snapshot(NetDocument(), SolverDocument(), Arrangement())
        self.graph = Graph(self.net)
        self.report = self._check()
        self._burst, self._last_edit = 0, 0.0

    # State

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
        if self.shows_deploy:
            return deploy_view(self.graph, self.report, self.facts)
        return self.graph, self.report

    def layer_report(self, layer: int) -> LayerReport | None:
        return self.report.layer(self.net.index[layer])

    def layer_of(self, problem: Problem) -> int | None:
        return None if problem.index is None else self.net.layers[problem.index].id

    def positions_json(self) -> dict[str, Any]:
        return arranging.to_json(self.arrangement, self.net)

    def load(
        self,
        net: NetDocument,
        solver: SolverDocument | None = None,
        folder: Path | None = None,
        positions: Mapping[str, Any] | None = None,
    ) -> None:
        """Start a new history. `positions` is what `positions_json` gave; if it is unfit, BlobwireError is raised."""
        modern = upgraded_document(net)
        arrangement = arranging.from_json(positions, modern) if positions else Arrangement()
        self.was_upgraded = modern is not net
        self.facts.folder = folder
        self.facts.forget()
        self.view, self.shows_deploy = None, False
        self.select(())
        self.undo_stack.clear()
        self.graph = Graph(modern)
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

    # Text and fields. With `merge`, quick repeats of the same edit are one undo step.

    @_edit
    def set_net_text(self, text: str, merge: bool = True) -> None:
        net = self.net.with_typed_text(text)
        arrangement = self.arrangement
        if arrangement.automatic and (graph := Graph(net)).links.keys() - self.graph.links.keys():
            arrangement = arranging.arranged(graph, arrangement)
        self.commit("Edit the net's text", net, arrangement=arrangement, merge_key="net" if merge else None)

    @_edit
    def set_solver_text(self, text: str, merge: bool = True) -> None:
        self.commit(
            "Edit the solver's text", solver=self.solver.with_typed_text(text), merge_key="solver" if merge else None
        )

    @_edit
    def set_field(self, layers: int | Collection[int], field: Field, value: Any, merge: bool = False) -> None:
        """Set a field of one layer or of several. See `Document.set` for fields and values."""
        keys = (layers,) if isinstance(layers, int) else tuple(layers)
        net = self._editable.net.set_in_layers((key, field, value) for key in keys)
        self.commit(_setting(field, value), net, merge_key=(keys, field_path(field)) if merge else None)

    @_edit
    def set_net_field(self, field: Field, value: Any, merge: bool = False) -> None:
        key = ("net", field_path(field)) if merge else None
        self.commit(_setting(field, value), self.net.set(field, value), merge_key=key)

    @_edit
    def set_solver_field(self, field: Field, value: Any, merge: bool = False) -> None:
        key = ("solver", field_path(field)) if merge else None
        self.commit(_setting(field, value), solver=self.solver.set(field, value), merge_key=key)

    @_edit
    def rename_layer(self, layer: int, name: str) -> None:
        self.commit("Rename layer", naming.rename_layer(self._editable, layer, name))

    @_edit
    def rename_blob(self, old: str, new: str) -> None:
        self.commit("Rename blob", naming.rename_blob(self._editable.net, old, new))

    @_edit
    def apply_fix(self, problem: Problem) -> None:
        if problem.fix is None or problem not in self.problems:
            raise BlobwireError("That problem has changed since it was found.")
        self.commit(problem.fix.label, *apply_fix(problem, self.net, self.solver))

    # Structure. Positions are of a node's top left corner; a new layer becomes the selection.

    @_edit
    def add_layer(self, type_name: str, position: Point | None = None) -> int:
        return self._added(type_name, *wiring.add_layer(self._editable, type_name), position)

    @_edit
    def append_layer(self, type_name: str, top: Port | None = None, position: Point | None = None) -> int:
        """Add a layer that reads `top`, or else the selected layer. With no selection it is added unwired."""
        graph = self._editable
        if top is None and self.selection and wiring.has_room(graph.layers[self.selection[-1]], "top"):
            top = Port(self.selection[-1], 0)
        if top is None:
            return self._added(type_name, *wiring.add_layer(graph, type_name), position)
        return self._added(type_name, *wiring.append(graph, type_name, top, branch=position is not None), position)

    @_edit
    def prepend_layer(self, type_name: str, bottom: Port, position: Point | None = None) -> int:
        net, layer = wiring.add_layer(self._editable, type_name)
        return self._added(type_name, wiring.wire(Graph(net), Link(Port(layer, 0), bottom)), layer, position)

    @_edit
    def insert_layer(self, type_name: str, link: Link, position: Point | None = None) -> int:
        net, layer = wiring.add_layer(self._editable, type_name, after=link.top.layer)
        net = wiring.splice(Graph(net), layer, [link])
        return self._added(type_name, net, layer, None if self.arrangement.automatic else position)

    @_edit
    def splice(self, layer: int, link: Link, position: Point) -> None:
        """Put a layer that is already there into a wire."""
        graph = Graph(wiring.splice(self._editable, layer, [link]))
        arrangement = self.arrangement.moved({layer: position})
        arrangement = arrangement.moved(arranging.make_room(graph, arrangement, layer))
        self.commit("Insert layer", graph.net, arrangement=arrangement)

    @_edit
    def wire(self, top: Port, bottom: Port, instead_of: Collection[Link] = ()) -> None:
        self.commit("Wire", wiring.wire(self._editable, Link(top, bottom), instead_of))

    @_edit
    def unwire(self, links: Collection[Link]) -> None:
        self.commit("Remove wire", wiring.unwire(self._editable, links))

    @_edit
    def delete(self, layers: Collection[int], rejoin: bool = False) -> None:
        graph = Graph(wiring.delete(self._editable, layers, rejoin))
        closes_up = self.arrangement.automatic and (rejoin or len(graph.links) >= len(self.graph.links) - len(layers))
        arrangement = arranging.arranged(graph, self.arrangement) if closes_up else None
        self.commit(f"Delete {counted(len(layers), 'layer')}", graph.net, arrangement=arrangement)

    def copy(self, layers: Collection[int]) -> str:
        return pasting.copy_layers(self.net, layers)

    @_edit
    def paste(self, text: str, position: Point | None = None, label: str = "Paste") -> None:
        """Add the layers in some prototxt, or if it has none, take its solver settings."""
        net, solver, layers, remarks = pasting.paste(self._editable, self.solver, text)
        arrangement = None
        if layers and position is not None and not self.arrangement.automatic:
            arrangement = arranging.placed_at(Graph(net), self.arrangement, layers, position)
        self.commit(label, net, solver, arrangement)
        self.select(layers or self.selection)
        if remarks:
            self.noticed.emit(" ".join(remarks))

    # Arrangement

    def move(self, positions: Mapping[int, Point], merge: bool = False) -> None:
        key = ("move", tuple(positions)) if merge else None
        self.commit("Move", arrangement=self.arrangement.moved(positions), merge_key=key)

    def arrange(self, direction: Direction | None = None) -> None:
        turned = replace(self.arrangement, direction=direction or self.arrangement.direction)
        self.commit("Arrange", arrangement=arranging.arranged(self.graph, turned))

    def set_groups(self, label: str, groups: Iterable[Group]) -> None:
        self.commit(label, arrangement=arranging.regrouped(self.graph, self.arrangement, tuple(groups)))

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
            arrangement = arranging.completed(Graph(net), arrangement)
        after = Snapshot(net, solver or self.solver, arrangement)
        if after.same_as(self._now):
            return
        self._burst += time.monotonic() - self._last_edit > _MERGE_PAUSE_SECONDS
        self.undo_stack.push(Step(label, self._now, after, self._show, merge_key and (merge_key, self._burst)))
        self._last_edit = time.monotonic()

    @property
    def _editable(self) -> Graph:
        """Old `layers` blocks that were typed into the text are upgraded by the first edit that needs them."""
        return Graph(upgraded_document(self.net)) if self.net.is_legacy else self.graph

    def _added(self, type_name: str, net: NetDocument, layer: int, position: Point | None) -> int:
        arrangement = None
        if position is not None:
            arrangement = self.arrangement.moved({layer: position})
            if (graph := Graph(net)).links_into(layer) and graph.links_from(layer):
                arrangement = arrangement.moved(arranging.make_room(graph, arrangement, layer))
        self.commit(f"Add {type_name}", net, arrangement=arrangement)
        self.select([layer])
        return layer

    def _show(self, snapshot: Snapshot) -> None:
        before, self._now = self._now, snapshot
        new_net, new_solver = snapshot.net is not before.net, snapshot.solver is not before.solver
        if self.graph.net is not snapshot.net:
            self.graph = Graph(snapshot.net)
        if new_net or new_solver:
            self.report = self._check()
        self.select(self.selection)
        if new_net:
            self.net_changed.emit()
        if new_solver:
            self.solver_changed.emit()
        if new_net or new_solver:
            self.report_changed.emit()
        self.changed.emit()

    def _check(self) -> Report:
        states = None if self.view is None else [self.view]
        return check_document(self.net, self.facts, states, self.solver if self.solver.text.strip() else None)

    def _check_again(self) -> None:
        self.report = self._check()
        self.report_changed.emit()
        self.changed.emit()


def _setting(field: Field, value: Any) -> str:
    name = next(step for step in reversed(field_path(field)) if isinstance(step, str))
    return f"Clear {name}" if value is None else f"Set {name}"
