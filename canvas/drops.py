"""What can be dropped on the canvas: a layer type from the palette, or prototxt. Files are left for the window."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QDragMoveEvent, QDropEvent

from ..engine.layers import layer_types
from .mime import dragged_layer
from .places import corner_for

if TYPE_CHECKING:
    from .view import NetView

_WIRE_REACH = 14  # pixels


def drag_over(view: NetView, event: QDragMoveEvent) -> None:
    data = event.mimeData()
    kind = layer_types().get(dragged_layer(data) or "")
    if kind is None and (data.hasUrls() or not data.hasText()):
        event.ignore()
        return
    passes_on = kind is not None and kind.bottoms.names and kind.tops.names and not kind.is_loss
    view.mark(view.wire_at(view.mapToScene(event.position().toPoint()), _WIRE_REACH) if passes_on else None)
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()


def drop(view: NetView, event: QDropEvent) -> None:
    corner = corner_for(view.mapToScene(event.position().toPoint()))
    type_name, link = dragged_layer(event.mimeData()), view.diagram_scene.marked
    view.mark(None)
    view.keeps_fitted = False
    if type_name is None:
        view.model.paste(event.mimeData().text(), corner)
    elif link:
        view.model.insert_layer(type_name, link, corner)
    else:
        view.model.add_layer(type_name, corner)
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()
    view.setFocus()
