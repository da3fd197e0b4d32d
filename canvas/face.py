"""Where the words on a node go: its name, settings, badges and the labels of its blobs."""

import re
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt

from .geometry import NODE_HEIGHT, Direction, port_offset
from .nodes import Node, Socket
from .painting import Kit, Lettering

CHIP_WIDTH = 28

_FROM_WIRE = 6
_SHORT_FORMS = (("onvolution ·", "onv ·"), (", stride ", " s"), (", pad ", " p"), (" groups", " gr."))
_END = Qt.TextElideMode.ElideLeft  # the names in a large net differ at their ends


class Text(NamedTuple):
    lettering: Lettering
    x: float
    middle: float
    text: str
    strong: bool


class Badge(NamedTuple):
    area: QRectF
    text: str
    is_rule: bool


class Label(NamedTuple):
    area: QRectF
    socket: Socket
    texts: tuple[Text, ...]


class Face:
    def __init__(self, node: Node, direction: Direction, kit: Kit) -> None:
        self.node, self.direction, self.kit = node, direction, kit
        self.badges: list[Badge] = []
        width, height = node.size
        left, right = CHIP_WIDTH + 8, width - 8
        two_lines = height >= NODE_HEIGHT
        first = 13 if two_lines else height / 2
        end = self._add_badge(node.rule, right, first, 96 if two_lines else 44, is_rule=True)
        end = self._add_badge(node.highlight.badge if node.highlight else "", end, first, 72, is_rule=False)
        title, small = kit.title if two_lines else kit.link, kit.small
        detail = " · ".join(filter(None, [node.kind, node.summary]))
        if two_lines:
            self.texts = [Text(small, left, 28, self._fit_detail(detail, right - left), False)]
        else:  # the name has the first claim, since the colour and the icon hint at the type
            room = end - left - title.width(node.title) - 8
            detail = next((text for text in (detail, node.kind) if small.width(text) <= room), "")
            self.texts = [Text(small, end - small.width(detail), first, detail, False)]
        self.texts.append(Text(title, left, first, title.fit(node.title, end - left, _END), True))
        self.labels = [self._label(slot, top) for slot, top in enumerate(node.tops) if top.name or top.shape]

    def _add_badge(self, text: str, right: float, middle: float, room: float, is_rule: bool) -> float:
        """Gives the right end of the room that is left."""
        if not text:
            return right
        lettering = self.kit.badge if is_rule else self.kit.caption
        text = lettering.fit(text, room)
        width = lettering.width(text) + 8
        self.badges.append(Badge(QRectF(right - width, middle - 7, width, 14), text, is_rule))
        return right - width - 4

    def _fit_detail(self, detail: str, room: float) -> str:
        """Where both do not fit, words are cut to their usual short forms, and then settings go whole."""
        small = self.kit.small
        for word, short in _SHORT_FORMS:
            if small.width(detail) > room:
                detail = detail.replace(word, short, 1)
        while small.width(detail) > room and ", " in detail.removesuffix(", …"):
            detail = detail.removesuffix(", …").rpartition(", ")[0] + ", …"
        return small.fit(detail, room)

    def _label(self, slot: int, top: Socket) -> Label:
        small, count = self.kit.small, len(self.node.tops)
        x, y = self._port(slot)
        if self.direction is Direction.DOWN:  # the name before the wire and the shape after it, within the node's width
            shape = self._shape(slot)
            start = self._port(slot - 1)[0] + small.width(self._shape(slot - 1)) + 2 * _FROM_WIRE if slot else -8
            name = small.fit(top.name, x - start - _FROM_WIRE, _END)
            if name != top.name:  # the title may say it whole, just above
                name = "" if top.name == self.node.title else re.sub("^…[^/]*/", "…/", name)
            texts = (
                Text(small, x - _FROM_WIRE - small.width(name), y + 10, name, False),
                Text(small, x + _FROM_WIRE, y + 10, shape, True),
            )
        elif count == 1:
            room, x = self.direction.spacing.label - _FROM_WIRE - 2, x + _FROM_WIRE
            texts = (
                Text(small, x, y - 8, small.fit(top.name, room, _END), False),
                Text(small, x, y + 8, small.fit(top.shape, room), True),
            )
        else:
            room, x = self.direction.spacing.label - _FROM_WIRE if count == 2 else 0, x + _FROM_WIRE
            shape = small.fit(top.shape, room)
            name = small.fit(top.name, room - small.width(shape) - 5, _END)
            texts = (Text(small, x, y - 7, name, False), Text(small, x + small.width(name) + 5, y - 7, shape, True))
        area = QRectF()
        for text in texts:
            area |= QRectF(text.x, text.middle - 6, small.width(text.text), 12)
        return Label(area, top, texts)

    def _port(self, slot: int) -> tuple[float, float]:
        return port_offset(self.direction, self.node.size, True, slot, len(self.node.tops))

    def _shape(self, slot: int) -> str:
        is_last = slot == len(self.node.tops) - 1
        end = self.node.size[0] + 18 if is_last else self._port(slot + 1)[0] - _FROM_WIRE
        return self.kit.small.fit(self.node.tops[slot].shape, end - self._port(slot)[0] - _FROM_WIRE)
