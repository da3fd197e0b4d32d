"""Sizes and port places that the layout, the wires and the nodes must agree on.

Layout and routing work in flow coordinates, `across` and `along`, so that one algorithm serves both directions.
"""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

NODE_WIDTH = 224
NODE_HEIGHT = 40
LINK_HEIGHT = 22  # of an in-place layer, which is one link of a chain
WIRE_PITCH = 7  # between wires that run side by side
ARROW_ROOM = 11  # that a wire runs straight before its bottom

Point = tuple[float, float]


class Spacing(NamedTuple):
    column: float
    label: float  # after a node, for its blob's name and shape
    link: float  # between the links of an in-place chain

    @property
    def rank(self) -> float:
        return self.label + 5


class Direction(StrEnum):
    DOWN = "down"
    RIGHT = "right"

    def flow(self, x: float, y: float) -> Point:
        """(across, along) for (x, y), and also the reverse."""
        return (x, y) if self == "down" else (y, x)  # looking a member up is slow

    @property
    def spacing(self) -> Spacing:
        return _SPACINGS[self]


_SPACINGS = {Direction.DOWN: Spacing(32, 20, 5), Direction.RIGHT: Spacing(34, 116, 10)}


class Box(NamedTuple):
    """A node's rectangle in flow coordinates."""

    left: float
    top: float
    right: float
    bottom: float


def node_size(in_place: bool) -> Point:
    return NODE_WIDTH, LINK_HEIGHT if in_place else NODE_HEIGHT


@lru_cache(maxsize=4096)
def port_offset(
    direction: Direction, size: Point, is_top: bool, slot: int, count: int, in_line: int | None = None
) -> Point:
    """Where a port lies from its node's corner. Slot `count` is the spare port, near the far corner.

    The slot that is `in_line` with its wire takes the middle, so that the wire is straight.
    """
    breadth, depth = direction.flow(*size)
    if slot >= count > 0:
        across = breadth - min(8, breadth / 10)
    elif in_line is not None:
        across = breadth / 2 + (slot - in_line) * breadth * min(0.25, 0.4 / max(in_line, count - 1 - in_line, 1))
    elif is_top and count == 2 and direction is Direction.DOWN:  # data has a longer shape to show than its labels
        across = breadth * (0.25, 0.8125)[slot]
    else:
        across = breadth * (slot + 0.5) / max(count, 1)
    return direction.flow(across, depth if is_top else 0)
