"""Colours for prototxt."""

import re

from PySide6.QtGui import QColor, QSyntaxHighlighter

from ...engine.layer import Family
from ...proto.tokens import STRING
from ..widgets.appearance import theme

_PARTS = re.compile(
    rf"(?P<comment>(?:#|//).*)|(?P<string>{STRING.pattern})|(?P<block>\w+(?=\s*:?\s*\{{))|(?P<field>\w+(?=\s*:))"
    r"|(?P<value>[\w.+\-]+)"
)
_FAMILIES = {"string": Family.DATA, "block": Family.VISION, "value": Family.ACTIVATION}


def utf16_length(text: str) -> int:
    """Qt counts positions in these units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        colors, is_plain = theme(), text.isascii()
        for match in _PARTS.finditer(text[:2000]):
            if (kind := match.lastgroup) != "field":
                start, end = match.span() if is_plain else (utf16_length(text[:place]) for place in match.span())
                color = colors.family(_FAMILIES[kind]) if kind in _FAMILIES else colors.muted
                self.setFormat(start, end - start, QColor(color))
