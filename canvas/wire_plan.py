"""Where a diagram's wires go, for some positions of its nodes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from .diagram import Diagram, Wire
from .geometry import NODE_WIDTH, WIRE_PITCH, Box, Point, port_offset
from .routing import Course, Span, route


class WirePlan:
    """Everything is in flow coordinates."""

    def __init__(self, diagram: Diagram, positions: Mapping[int, Point]) -> None:
        self._diagram, self._flow = diagram, diagram.direction.flow
        self._boxes = {}
        for key, point in positions.items():
            (left, top), (breadth, depth) = self._flow(*point), self._flow(*diagram.nodes[key].size)
            self._boxes[key] = Box(left, top, left + breadth, top + depth)
        self.courses: dict[Wire, Course] = {}
        self.links: list[Wire] = []  # too short for a label, as in an in-place chain
        room, starts = diagram.direction.spacing.label, {}
        for wire in diagram.wires:
            if course := self._link_course(wire, 0.7 * room):
                self.links.append(wire)
                self.courses[wire] = course
            else:
                starts[wire] = self._port(*wire.start, True)
        self.in_line = self._in_line(starts)
        spans = {
            wire: Span(start, self._port(*wire.end, False, self.in_line.get(wire.end[0])), wire.blob)
            for wire, start in starts.items()
        }
        self._routed = _route_in_stretches(self._boxes.values(), spans, room)
        self.courses.update(self._routed)

    @property
    def bounds(self) -> Box | None:
        if not self._boxes:
            return None
        lefts, tops, rights, bottoms = zip(*self._boxes.values(), strict=True)
        lanes = [x for course in self._routed.values() for x, _ in course]
        return Box(min(*lefts, *lanes, *rights), min(tops), max(*lefts, *lanes, *rights), max(bottoms))

    def _port(self, key: int, slot: int, is_top: bool, in_line: int | None = None) -> Point:
        node, box = self._diagram.nodes[key], self._boxes[key]
        count = len(node.tops if is_top else node.bottoms)
        if count == 1:  # as most are
            return (box.left + box.right) / 2, box.bottom if is_top else box.top
        across, along = self._flow(*port_offset(self._diagram.direction, node.size, is_top, slot, count, in_line))
        return box.left + across, box.top + along

    def _in_line(self, starts: Mapping[Wire, Point]) -> dict[int, int]:
        """For nodes with several bottoms, the one whose wire comes straight at the middle from nearest."""
        nearest: dict[int, tuple[float, int]] = {}
        joints = {key for key, node in self._diagram.nodes.items() if len(node.bottoms) > 1}
        for (_, (key, slot), _), (across, along) in starts.items():
            if key in joints and across == (self._boxes[key].left + self._boxes[key].right) / 2:
                nearest[key] = max(nearest.get(key, (along, slot)), (along, slot))
        return {key: slot for key, (_, slot) in nearest.items()}

    def _link_course(self, wire: Wire, longest: float) -> Course | None:
        """For a short, straight wire to a layer that continues its blob, which most wires of a deep net are."""
        (maker, _), (reader, _), blob = wire
        (left, _, right, start), (next_left, end, next_right, _) = self._boxes[maker], self._boxes[reader]
        if not (0 <= end - start < longest and left + right == next_left + next_right):
            return None
        before, after = self._diagram.nodes[maker], self._diagram.nodes[reader]
        is_chain = len(before.tops) == len(after.bottoms) == len(after.tops) == 1 and after.tops[0].name == blob
        return (((left + right) / 2, start), ((left + right) / 2, end)) if is_chain else None


_remembered_route = lru_cache(maxsize=4096)(route)


def _route_in_stretches(nodes: Iterable[Box], spans: Mapping[Wire, Span], room: float) -> dict[Wire, Course]:
    """An edit only shifts most stretches of a net, so each is routed from its own start, and remembered."""
    boxes = sorted(nodes, key=lambda box: box.top)
    tops, courses = [box.top for box in boxes], {}
    for first, last, wires in _stretches(spans, room):
        near = boxes[bisect_left(tops, first - NODE_WIDTH) : bisect_left(tops, last)]
        obstacles = [Box(left, top - first, right, end - first) for left, top, right, end in near if end > first]
        own = [
            Span((x0, y0 - first), (x1, y1 - first), blob) for (x0, y0), (x1, y1), blob in map(spans.__getitem__, wires)
        ]
        for wire, course in zip(wires, _remembered_route(tuple(obstacles), tuple(own), room), strict=True):
            courses[wire] = tuple([(x, y + first) for x, y in course])
    return courses


def _stretches(spans: Mapping[Wire, Span], room: float) -> Iterator[tuple[float, float, list[Wire]]]:
    """Sets of wires that run beside no others, each with its start and end along the flow."""
    reaches = [
        (y0, y1, wire) if y1 - y0 > room else (min(y0, y1) - room, max(y0, y1) + room + WIRE_PITCH, wire)
        for wire, ((_, y0), (_, y1), _) in spans.items()
    ]  # a wire that has no room goes round the side
    wires: list[Wire] = []
    first = last = 0.0
    for start, end, wire in sorted(reaches):
        if wires and start >= last:
            yield first, last, wires
            wires = []
        first, last = (first, max(last, end)) if wires else (start, end)
        wires.append(wire)
    if wires:
        yield first, last, wires
