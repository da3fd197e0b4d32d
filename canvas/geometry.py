"""Sizes and port places that the layout, the wires and the nodes must agree on.

Layout and routing work in flow coordinates, `across` and `along`, so that one algorithm serves both directions.
"""

from enum import StrEnum
from typing import NamedTuple

NODE_WIDTH = 240
NODE_HEIGHT = 38
LINK_HEIGHT = 24  # of an in-place layer, which is one link of a chain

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


def port_offset(direction: Direction, size: Point, is_top: bool, slot: int, count: int) -> Point:
    """Where a port lies from its node's corner. Slot `count` is the spare port, near the far corner."""
    breadth, depth = direction.flow(*size)
    if slot >= count > 0:
        across = breadth - min(10, breadth / 10)
    elif is_top and count > 1 and direction is Direction.DOWN:  # spread out, to leave room for labels between them
        across = breadth * (0.125 + 0.75 * slot / (count - 1))
    else:
        across = breadth * (slot + 0.5) / max(count, 1)
    return direction.flow(across, depth if is_top else 0)
