"""Courses for wires that keep clear of nodes, wherever the nodes stand. Everything here is in flow coordinates.

A wire leaves its top, swings into a free lane, runs along it, and swings into its bottom.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from typing import NamedTuple

from .geometry import Box, Point

_CLEARANCE = 3
_LANE_MARGIN = 14
_LANE_PITCH = 8
_SWING = 56  # the longest that a swing is, along the flow
_SHORTEST_SWING = 6
_SHARING_BONUS = 100

Course = tuple[Point, ...]
"""Points to be joined by straight runs, or by S-curves where they differ across the flow."""


class Span(NamedTuple):
    start: Point
    end: Point
    blob: str  # wires of one blob may share a lane


def route(boxes: Sequence[Box], spans: Sequence[Span], label_room: float) -> list[Course]:
    """A course for each span. Each runs straight for `label_room` first, if it can."""
    router = _Router(boxes, label_room)
    # Short wires choose first, so that longer ones pass outside them.
    shortest_first = sorted(set(spans), key=lambda span: (span.end[1] - span.start[1], span))
    courses = {span: router.course(span) for span in shortest_first}
    return [courses[span] for span in spans]


class _Router:
    def __init__(self, boxes: Sequence[Box], label_room: float) -> None:
        self.boxes = sorted(boxes, key=lambda box: box.top)
        self.tops = [box.top for box in self.boxes]
        self.deepest = max((box.bottom - box.top for box in boxes), default=0)
        self.label_room = label_room
        self.runs: dict[int, list[tuple[float, float, str]]] = defaultdict(list)
        self.lanes_of: dict[str, set[float]] = defaultdict(set)

    def course(self, span: Span) -> Course:
        (x0, y0), (x1, y1), blob = span
        nearby = self.boxes[bisect_left(self.tops, y0 - self.deepest) : bisect_left(self.tops, y1)]
        obstacles = [box for box in nearby if box.bottom > y0]
        if y1 - y0 <= self.label_room + 2 * _SWING and not _between(obstacles, x0, x1):
            straight = min(self.label_room, y1 - y0 - 18)
            return (span.start, (x0, y0 + straight), span.end) if x0 != x1 and straight > 0 else (span.start, span.end)
        shared = self.lanes_of[blob]
        lanes = [x0, x1, *shared, *self._free_lanes(span, obstacles)]
        for lane in sorted(lanes, key=lambda x: 1.5 * abs(x - x0) + abs(x - x1) - _SHARING_BONUS * (x in shared)):
            if self._is_free(lane, span) and (course := self._by_lane(span, lane, obstacles)):
                self.runs[round(lane / _LANE_PITCH)].append((y0, y1, blob))
                shared.add(lane)
                return course
        return span.start, span.end

    def _free_lanes(self, span: Span, obstacles: list[Box]) -> Iterator[float]:
        """In each gap between the nodes on the way, the first free lane from either side."""
        passed = sorted(box for box in obstacles if box.top >= span.start[1] and box.bottom <= span.end[1])
        edge = -float("inf")
        for left, right in [*((box.left, box.right) for box in passed or sorted(obstacles)), (float("inf"), 0)]:
            low, high = edge + _LANE_MARGIN, left - _LANE_MARGIN
            for first, step in ((high, -_LANE_PITCH), (low, _LANE_PITCH)):
                if abs(first) != float("inf"):
                    lanes = takewhile(lambda x: low <= x <= high, count(first, step))  # noqa: B023 (used at once)
                    if (lane := next((x for x in lanes if self._is_free(x, span)), None)) is not None:
                        yield lane
            edge = max(edge, right)

    def _is_free(self, lane: float, span: Span) -> bool:
        runs = self.runs.get(round(lane / _LANE_PITCH), ())
        y0, y1 = span.start[1], span.end[1]
        return not any(start < y1 and end > y0 and blob != span.blob for start, end, blob in runs)

    def _by_lane(self, span: Span, lane: float, obstacles: list[Box]) -> Course | None:
        (x0, y0), (x1, y1), _ = span
        out, into = [span.start], [span.end]
        if lane != x0:
            swept = _between(obstacles, x0, lane)
            start = max([y0, *(box.bottom + _CLEARANCE for box in swept if box.top < y0)])
            limit = min([y1, *(box.top - _CLEARANCE for box in swept if box.top >= y0)])
            if limit - start < _SHORTEST_SWING:
                return None
            start = max(start, min(y0 + self.label_room, limit - 18))
            out += [(x0, start), (lane, min(limit, start + _SWING))]
        if lane != x1:
            swept = _between(obstacles, lane, x1)
            end = min([y1, *(box.top - _CLEARANCE for box in swept if box.bottom > y1)])
            limit = max([out[-1][1], *(box.bottom + _CLEARANCE for box in swept if box.bottom <= y1)])
            if end - limit < _SHORTEST_SWING:
                return None
            into = [
                (lane, max(end - _SWING, min(limit + self.label_room - _CLEARANCE, end - 18), limit)),
                (x1, end),
                *into,
            ]
        if any(box.top < into[0][1] and box.bottom > out[-1][1] for box in _between(obstacles, lane, lane)):
            return None
        return (*out, *into)


def _between(boxes: list[Box], one: float, other: float) -> list[Box]:
    low, high = min(one, other) - _CLEARANCE, max(one, other) + _CLEARANCE
    return [box for box in boxes if box.left < high and box.right > low]
