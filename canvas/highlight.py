"""Findings about layers that other panels show on their nodes, such as times, gradient sizes or differences."""

from typing import Literal, NamedTuple

Tone = Literal["neutral", "accent", "success", "warning", "error"]


class Highlight(NamedTuple):
    """All text is plain. Any tone but neutral also tints the node, at every zoom and in the minimap."""

    badge: str = ""  # a dozen characters at most
    tone: Tone = "neutral"
    tooltip: str = ""
    strength: float = 1.0  # of the tint, from 0 to 1
