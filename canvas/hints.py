"""What the canvas says by way of help: tooltips, and the hint on an empty sheet."""

from __future__ import annotations

import math
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRect
from PySide6.QtGui import QFont, QPainter

from ..engine.problems import counted, format_shape
from .graph import Port, declared_ports
from .model import EditorModel
from .painting import Lettering, color, glyph
from .theme import Theme

if TYPE_CHECKING:
    from .view import NetView

_MOST_PROBLEMS = 4


def paint_empty_hint(painter: QPainter, area: QRect, theme: Theme, has_hidden_layers: bool) -> None:
    if has_hidden_layers:
        heading, lines = "No layer runs in this view", ["Choose All layers to see the whole net."]
    else:
        heading = "Start with a Data layer"
        lines = ["Drag a layer here from the palette, or just type its name.", "You can also paste prototxt."]
    centre = QPointF(area.center())
    painter.fillPath(glyph("mdi6.graph-outline", 56).translated(centre.x(), centre.y() - 60), color(theme.node_border))
    large, plain = Lettering(17, QFont.Weight.DemiBold), Lettering(13)
    large.draw(painter, centre.x() - large.width(heading) / 2, centre.y() - 4, heading, theme.text)
    for number, line in enumerate(lines):
        plain.draw(painter, centre.x() - plain.width(line) / 2, centre.y() + 26 + 21 * number, line, theme.muted)


def tooltip(view: NetView, point: QPointF) -> str:
    """Rich text about whatever is at a point, in which the user's own words are escaped."""
    model = view.model
    if found := view.port_at(point):
        lines = _about_top(model, found[2]) if found[1] else _about_bottom(view, found[2])
    elif item := view.node_at(point):
        node = item.node
        lines = [node.title, ", ".join(filter(None, [node.kind, node.summary, node.rule]))]
        lines += _costs(model, node.layers) + (["Double-click to unfold."] if node.is_group else [])
        lines += node.highlight.tooltip.splitlines() if node.highlight else []
        lines += [problem.message for problem in model.problems if model.layer_of(problem) in node.layers][
            :_MOST_PROBLEMS
        ]
    elif label := view.label_at(point):
        lines = _about_top(model, label.port)
    elif wire := view.wire_at(point):
        lines = _about_top(model, view.diagram_scene.diagram.wires[wire].top)
    else:
        return ""
    return f"<qt><b>{escape(lines[0])}</b>{''.join(f'<br>{escape(line)}' for line in lines[1:])}</qt>"


def _about_top(model: EditorModel, top: Port) -> list[str]:
    graph, found = model.shown
    name = graph.top_name(top)
    if not name:
        return ["A new top", "Drag from here to add it."]
    report = found.layer(graph.net.index[top.layer])
    shape = report.tops[top.position] if report else None
    return [name, "Its shape is not known yet." if shape is None else format_shape(shape)]


def _about_bottom(view: NetView, bottom: Port) -> list[str]:
    model = view.model
    layer = model.graph.layers[bottom.layer]
    role = f"Bottom: {declared_ports(layer)[0].name(bottom.position) or 'not expected'}"
    if links := [link for link in view.diagram_scene.diagram.wires.values() if link.bottom == bottom]:
        return [role, ": ".join(_about_top(model, links[0].top))]
    return [role, "Drag a wire here from a top."]


def _costs(model: EditorModel, layers: tuple[int, ...]) -> list[str]:
    reports = [report for layer in layers if (report := model.shown_report(layer))]
    parameters = sum(math.prod(parameter.shape) for report in reports for parameter in report.parameters)
    work = sum(report.multiply_adds for report in reports)
    return [counted(count, noun) for count, noun in ((parameters, "parameter"), (work, "multiply-add")) if count]
