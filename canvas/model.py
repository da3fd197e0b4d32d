"""The editing model: every change that the canvas, the forms and the text panes can ask for."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..engine.check import apply_fix
from ..engine.problems import Problem, counted
from ..proto.document import Field
from ..proto.errors import BlobwireError
from ..proto.field_edits import field_path
from ..proto.legacy_text import upgraded_document
from ..proto.messages import NetStateRule
from ..proto.net_document import NetDocument
from . import arrangement as arranging
from . import naming, pasting, wiring
from .arrangement import Group
from .geometry import Direction, Point
from .graph import Graph, Link, Port, graph_of
from .new_layers import add_layer
from .state import EditorState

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


class EditorModel(EditorState):
    """Each edit is one undo step. Layers are named by their identity, `net.layers[i].id`."""

    # Text and fields. With `merge`, quick repeats of the same edit are one undo step.

    @_edit
    def set_net_text(self, text: str, merge: bool = True) -> None:
        net = self.net.with_text(text)
        arrangement = self.arrangement
        if arrangement.automatic and (graph := graph_of(net)).links.keys() - self.graph.links.keys():
            arrangement = arranging.arranged(graph, arrangement)
        self.commit("Edit the net's text", net, arrangement=arrangement, merge_key="net" if merge else None)

    @_edit
    def set_solver_text(self, text: str, merge: bool = True) -> None:
        self.commit("Edit the solver's text", solver=self.solver.with_text(text), merge_key="solver" if merge else None)

    @_edit
    def set_field(self, layers: int | Collection[int], field: Field, value: Any, merge: bool = False) -> None:
        """Set a field of one layer or of several. See `Document.set` for fields and values."""
        keys = (layers,) if isinstance(layers, int) else tuple(layers)
        net = self._editable.net.set_in_layers((key, field, value) for key in keys)
        self.commit(_setting(field, value), net, merge_key=(keys, field_path(field)) if merge else None)

    @_edit
    def set_rules(self, layers: Collection[int], include: Sequence[NetStateRule]) -> None:
        """In place of the `include` and `exclude` rules that the layers have."""
        rules = {"include": include, "exclude": None}
        changes = [(key, name, value) for key in layers for name, value in rules.items()]
        self.commit("Set phase", self._editable.net.set_in_layers(changes))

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
        return self._added(type_name, *add_layer(self._editable, type_name), position)

    @_edit
    def append_layer(
        self, type_name: str, top: Port | None = None, position: Point | None = None, branch: bool = False
    ) -> int:
        """Add a layer that reads `top`, or else the selected layer. With no selection it is added unwired."""
        graph = self._editable
        if top is None and self.selection and wiring.has_room(graph.layers[self.selection[-1]], "top"):
            top = Port(self.selection[-1], 0)
        if top is None:
            return self._added(type_name, *add_layer(graph, type_name), position)
        return self._added(type_name, *wiring.append(graph, type_name, top, branch), position)

    @_edit
    def prepend_layer(self, type_name: str, bottom: Port, position: Point | None = None) -> int:
        net, layer = add_layer(self._editable, type_name)
        return self._added(type_name, wiring.wire(graph_of(net), Link(Port(layer, 0), bottom)), layer, position)

    @_edit
    def insert_layer(self, type_name: str, link: Link, position: Point | None = None) -> int:
        net, layer = add_layer(self._editable, type_name, after=link.top.layer)
        net = wiring.splice(graph_of(net), layer, [link])
        return self._added(type_name, net, layer, None if self.arrangement.automatic else position)

    @_edit
    def splice(self, layer: int, link: Link, position: Point) -> None:
        """Put a layer that is already there into a wire."""
        graph = graph_of(wiring.splice(self._editable, layer, [link]))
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
        graph = graph_of(wiring.delete(self._editable, layers, rejoin))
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
            arrangement = arranging.placed_at(graph_of(net), self.arrangement, layers, position)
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

    @property
    def _editable(self) -> Graph:
        """Old `layers` blocks that were typed into the text are upgraded by the first edit that needs them."""
        return graph_of(upgraded_document(self.net)) if self.net.is_legacy else self.graph

    def _added(self, type_name: str, net: NetDocument, layer: int, position: Point | None) -> int:
        arrangement = None
        if position is not None:
            arrangement = self.arrangement.moved({layer: position})
            if (graph := graph_of(net)).links_into(layer) and graph.links_from(layer):
                arrangement = arrangement.moved(arranging.make_room(graph, arrangement, layer))
        self.commit(f"Add {type_name}", net, arrangement=arrangement)
        self.select([layer])
        return layer


def _setting(field: Field, value: Any) -> str:
    name = next(step for step in reversed(field_path(field)) if isinstance(step, str))
    return f"Clear {name}" if value is None else f"Set {name}"
