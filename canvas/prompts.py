"""Edits that begin with typing: add a layer, find one, wire two, rename."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QIcon

from ..engine.layer import Family
from ..engine.layers import common_first
from .geometry import Direction
from .graph import Link, Port, layer_class
from .icons import colored_icon
from .overlays import Choice, Picker
from .places import corner_for
from .theme import FAMILY_ICONS
from .view import NetView


class Prompts:
    def __init__(self, view: NetView, picker: Picker, reveal: Callable[[int], None]) -> None:
        self.view, self.model, self.picker, self.reveal = view, view.model, picker, reveal

    def add(self, text: str = "") -> None:
        """Into the selected wire, after the selected layer, or else at the mouse."""
        model = self.model
        if link := self.view.diagram_scene.marked:
            self._insert(link, text)
        elif model.selection:
            last = model.selection[-1]
            self._pick_type(f"Add after {model.graph.layers[last].name}", model.append_layer, self._beside(last), text)
        elif (point := self.view.mouse_point()) is not None and model.net.layers:
            self.add_at(point, text)
        else:
            self._pick_type("Add a layer", model.add_layer, self._middle(), text)

    def branch(self) -> None:
        """Add another reader of the selected layer, beside those that it has."""
        layer = self.model.selection[-1]
        title = f"Branch from {self.model.graph.layers[layer].name}"
        self._pick_type(title, partial(self.model.append_layer, branch=True), self._beside(layer), reads=True)

    def insert(self) -> None:
        """Choose one of the selected layer's wires, and then a layer to put into it."""
        self._pick_wire("Insert between {} and", self._insert)

    def _insert(self, link: Link, text: str = "") -> None:
        title, insert = (
            f"Insert into {self.model.graph.top_name(link.top)}",
            partial(self.model.insert_layer, link=link),
        )
        self._pick_type(title, insert, self._beside(link.top.layer), text, reads=True, makes=True)

    def add_at(self, point: QPointF, text: str = "") -> None:
        add = partial(self.model.add_layer, position=corner_for(point))
        self._pick_type("Add a layer", add, self.view.mapFromScene(point), text)

    def add_to_wire(self, port: Port, is_top: bool, point: QPointF) -> None:
        model, at, corner = self.model, self.view.mapFromScene(point), corner_for(point)
        if is_top:
            title = f"Feed {model.graph.top_name(port) or 'it'} into"
            self._pick_type(title, lambda name: model.append_layer(name, port, corner, branch=True), at, reads=True)
        else:
            title = f"Feed {model.graph.layers[port.layer].name} from"
            self._pick_type(title, lambda name: model.prepend_layer(name, port, corner), at, makes=True)

    def find(self) -> None:
        def show(layer: int) -> None:
            self.model.select([layer])
            self.reveal(layer)

        choices = [
            self._layer_choice(
                key, " ".join([layer.type, *(top for top in layer.top if top != layer.name)]), partial(show, key)
            )
            for key, layer in self.model.graph.layers.items()
        ]
        self.picker.choose("Find a layer by name, type or blob", choices, self._middle())

    def wire(self) -> None:
        """Choose a bottom for one of the selected layer's tops. Unwired bottoms are offered first."""
        graph, diagram, source = self.model.graph, self.view.diagram_scene.diagram, self.model.selection[-1]
        scene = self.view.diagram_scene
        tops = (
            [top for top in diagram.nodes[diagram.node_of[source]].tops if top.name]
            if source in diagram.node_of
            else []
        )
        bottoms = [
            (socket.wired or spare, socket)
            for item in scene.nodes.values()
            if source not in item.node.layers
            for socket, _, spare in item.sockets(False)
        ]
        choices = [
            self._layer_choice(
                bottom.port.layer,
                f"{bottom.name or 'new bottom'} ← {top.name}",
                partial(self.model.wire, top.port, bottom.port),
            )
            for _, bottom in sorted(bottoms, key=lambda pair: pair[0])
            for top in sorted(tops, key=lambda top: (top.name.startswith("label")) != (bottom.name == "label"))
        ]
        self.picker.choose(f"Wire {graph.layers[source].name} to", choices, self._beside(source))

    def unwire(self) -> None:
        self._pick_wire("Unwire {} from", lambda link: self.model.unwire([link]))

    def _pick_wire(self, title: str, use: Callable[[Link], object]) -> None:
        graph, layer = self.model.graph, self.model.selection[-1]

        def choice(link: Link) -> Choice:
            other, way = (link.top.layer, "gives") if link.bottom.layer == layer else (link.bottom.layer, "reads")
            return self._layer_choice(other, f"{way} {graph.top_name(link.top)}", partial(use, link))

        links = [*graph.links_into(layer), *graph.links_from(layer)]
        self.picker.choose(title.format(graph.layers[layer].name), list(map(choice, links)), self._beside(layer))

    def rename(self) -> None:
        """Rename the selected layer, or the selected group."""
        model, layer = self.model, self.model.selection[-1]
        groups = model.arrangement.groups
        whole = next((g for g in groups if g.layers & model.graph.layers.keys() == set(model.selection)), None)
        if whole is None or len(model.selection) == 1:
            name = model.graph.layers[layer].name
            self.picker.ask("Rename the layer", name, self._beside(layer), partial(model.rename_layer, layer))
            return

        def rename_group(name: str) -> None:
            model.set_groups("Rename group", [replace(g, name=name or g.name) if g is whole else g for g in groups])

        self.picker.ask("Rename the group", whole.name, self._beside(layer), rename_group)

    def rename_blob(self, top: Port | None = None) -> None:
        model, marked = self.model, self.view.diagram_scene.marked
        top = top or (marked.top if marked else Port(model.selection[-1], 0))
        if name := model.graph.top_name(top):
            self.picker.ask(
                "Rename the blob everywhere", name, self._beside(top.layer), partial(model.rename_blob, name)
            )
        else:
            model.refused.emit("This layer has no top to rename.")

    def _pick_type(
        self,
        title: str,
        add: Callable[[str], object],
        at: QPoint,
        text: str = "",
        reads: bool = False,
        makes: bool = False,
    ) -> None:
        choices = [
            Choice(kind.type_name, "", self._icon(kind.family), partial(add, kind.type_name))
            for kind in common_first()
            if (kind.bottoms.names or not reads) and (kind.tops.names or not makes)
        ]
        self.picker.choose(title, choices, at, text)

    def _layer_choice(self, key: int, detail: str, action: Callable[[], object]) -> Choice:
        layer = self.model.graph.layers[key]
        kind = layer_class(layer)
        return Choice(layer.name, detail, self._icon(kind.family if kind else None), action)

    def _icon(self, family: Family | None) -> QIcon:
        return colored_icon(FAMILY_ICONS[family], self.view.theme.family(family))

    def _beside(self, layer: int) -> QPoint:
        extent = self.view.diagram_scene.extent([layer])
        if extent.isNull():
            return self._middle()
        if self.model.arrangement.direction is Direction.DOWN:  # off the flow, so that the neighbours stay in sight
            return self.view.mapFromScene(extent.topRight()) + QPoint(10, 0)
        return self.view.mapFromScene(extent.bottomLeft()) + QPoint(0, 10)

    def _middle(self) -> QPoint:
        return QPoint(self.view.width() // 2 - 155, self.view.height() // 6)
