"""Sizes and port places that the layout, the wires and the nodes must agree on.

Layout and routing work in flow coordinates, `across` and `along`, so that one algorithm serves both directions.
"""

from enum import StrEnum
from typing import NamedTuple

NODE_WIDTH = 208
NODE_HEIGHT = 38
LINK_HEIGHT = 24  # of an in-place layer, which is one link of a chain
MOST_PORTS = 64  # drawn on one side of a node; further wires share the last

Point = tuple[float, float]


class Direction(StrEnum):
    DOWN = "down"
    RIGHT = "right"

    def flow(self, x: float, y: float) -> Point:
        """(across, along) for (x, y), and also the reverse."""
        return (x, y) if self is Direction.DOWN else (y, x)


class Box(NamedTuple):
    """A node's rectangle in flow coordinates."""

    left: float
    top: float
    right: float
    bottom: float

    def port(self, position: int, count: int) -> float:
        """Where a port lies across the flow."""
        return self.left + (self.right - self.left) * (min(position, count - 1) + 0.5) / max(count, 1)
