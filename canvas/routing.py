"""Courses for wires that keep clear of nodes, wherever the nodes stand. Everything here is in flow coordinates.

A wire leaves its top, jogs into a free lane, runs along it, and jogs to its bottom.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .geometry import ARROW_ROOM, WIRE_PITCH, Box, Point
from .tracks import Jog, assign_tracks

_CLEARANCE = 2
_LANE_MARGIN = 14
_SHORT = 110  # besides the label's room, the longest wire that needs no lane
_CROSSING_COST = 80  # in pixels of detour
_TWIST_COST = 200  # of reaching a node on the wrong side of another of its wires
_SHARING_BONUS = 2000
_BAND = 1000  # runs are looked up by the stretches of this length that they pass
_MOST_SIBLINGS = 8
_EFFORT = 60_000, 150  # nodes and runs to look at, in all and for each wire, before wires take the plain way round

Course = tuple[Point, ...]
"""Points to be joined by straight lines, each along the flow or across it."""


class Span(NamedTuple):
    start: Point
    end: Point
    blob: str  # wires of one blob may share a lane


class _Run(NamedTuple):
    lane: float
    span: Span


def route(boxes: Sequence[Box], spans: Sequence[Span], label_room: float) -> list[Course]:
    """A course for each span. Each runs straight for `label_room` first, if it can."""
    router = _Router(boxes, spans, label_room)
    # Short wires choose first, so that longer ones pass outside them.
    jogs = {span: router.jogs(span) for span in sorted(set(spans), key=lambda span: (_length(span), span))}
    assign_tracks(jog for found in jogs.values() for jog in found)
    return [_course(span, jogs[span]) for span in spans]


def free_course(start: Point, end: Point) -> Course:
    """The course of a wire that is being dragged, with no regard for anything."""
    return route([], [Span(start, end, "")], ARROW_ROOM)[0]


def _length(span: Span) -> float:
    return span.end[1] - span.start[1]


def _course(span: Span, jogs: list[Jog]) -> Course:
    return (span.start, *((x, jog.along) for jog in jogs for x in (jog.start, jog.end)), span.end)


class _Router:
    def __init__(self, boxes: Sequence[Box], spans: Sequence[Span], label_room: float) -> None:
        self.boxes = sorted(boxes, key=lambda box: box.top)
        self.tops = [box.top for box in self.boxes]
        self.deepest = max((box.bottom - box.top for box in boxes), default=0)
        self.label_room = label_room
        self.effort = _EFFORT[0] + _EFFORT[1] * len(spans)
        self.outside = max((box.right for box in boxes), default=0) + _LANE_MARGIN
        self.outer_lanes: dict[str, float] = {}
        self.runs: dict[int, list[_Run]] = defaultdict(list)
        self.long_spans: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if _length(span) > label_room + _SHORT:
                self.long_spans[span.blob].append(span)

    def jogs(self, span: Span) -> list[Jog]:
        (x0, y0), (x1, y1), blob = span
        if self.effort < 0:
            return self._plainly(span)
        if y1 - y0 < 2 * _CLEARANCE:
            return self._backwards(span)
        obstacles = self._within(y0, y1)
        if y1 - y0 <= self.label_room + _SHORT and not _between(obstacles, x0, x1):
            if y1 - y0 > self.label_room:
                self._keep(_Run(x0, span))
            return [] if x0 == x1 else [self._jog(blob, x0, x1, y0, y1, 0.5)]
        runs = self._runs_beside(span)
        shared = {run.lane for run in runs if run.span.blob == blob}
        others = [run for run in runs if run.span.blob != blob]
        taken = sorted({run.lane for run in others})
        lanes = [x for x in (x0, x1, *shared) if _is_free(x, taken)] + list(_free_lanes(span, obstacles, taken))
        self.effort -= len(runs) * (1 + len(lanes) // 4)
        for lane in sorted(lanes, key=lambda x: self._cost(x, span, others) - _SHARING_BONUS * (x in shared)):
            if (jogs := self._by_lane(span, lane, obstacles)) is not None:
                self._keep(_Run(lane, span))
                return jogs
        return [self._jog(blob, x0, x1, y0, y1, 0.5)]

    def _plainly(self, span: Span) -> list[Jog]:
        """Outside all the nodes, so that even a thicket of wires takes a time in proportion to their number."""
        (x0, y0), (x1, y1), blob = span
        if y1 > y0 and bisect_left(self.tops, y0) == bisect_left(self.tops, y1):
            return [] if x0 == x1 else [self._jog(blob, x0, x1, y0, y1, 0.5)]
        return self._round(span, self.outer_lanes.setdefault(blob, self.outside + WIRE_PITCH * len(self.outer_lanes)))

    def _within(self, start: float, end: float) -> list[Box]:
        nearby = self.boxes[bisect_left(self.tops, start - self.deepest) : bisect_left(self.tops, end)]
        self.effort -= len(nearby)
        return [box for box in nearby if box.bottom > start]

    def _keep(self, run: _Run) -> None:
        for band in _bands(run.span):
            self.runs[band].append(run)

    def _runs_beside(self, span: Span) -> set[_Run]:
        y0, y1 = span.start[1], span.end[1]
        near = (run for band in _bands(span) for run in self.runs.get(band, ()))
        return {run for run in near if run.span.start[1] < y1 and run.span.end[1] > y0}

    def _cost(self, lane: float, span: Span, others: list[_Run]) -> float:
        """The mean detour, of the other wires of the blob too since they will share the lane, and the crossings."""
        (x0, y0), (x1, y1), blob = span
        siblings = [each for each in self.long_spans.get(blob, ())[:_MOST_SIBLINGS] if each != span]
        detour = sum(1.5 * abs(lane - each.start[0]) + abs(lane - each.end[0]) for each in (span, *siblings))
        crossed: dict[str, float] = {}
        for x, ((from_x, from_y), (to_x, to_y), other) in others:
            before = (from_x - x0) * (x - lane) if from_y == y0 else (x - x0) * (x - lane)
            before = (from_x - lane) * (x - lane) if from_y > y0 else before
            after = (to_x - x1) * (x - lane) if to_y == y1 else (x - x1) * (x - lane)
            after = (to_x - lane) * (x - lane) if to_y < y1 else after
            if after < 0 and to_y == y1:
                crossed[other] = _TWIST_COST
            elif before < 0 or after < 0:
                crossed.setdefault(other, _CROSSING_COST)
        return detour / (1 + len(siblings)) + sum(crossed.values())

    def _jog(self, blob: str, start: float, end: float, after: float, before: float, lateness: float) -> Jog:
        """A jog between two rows of nodes, clear of labels and arrows as far as there is room."""
        latest = max(before - ARROW_ROOM, (after + before) / 2)
        earliest = after + self.label_room
        return Jog(blob, start, end, earliest if earliest <= latest else (after + latest) / 2, latest, lateness)

    def _by_lane(self, span: Span, lane: float, obstacles: list[Box]) -> list[Jog] | None:
        (x0, y0), (x1, y1), blob = span
        jogs = []
        enters, leaves = y0, y1  # the longest that it may be in the lane
        if lane != x0:
            if not (gap := next(_gaps(_between(obstacles, x0, lane), y0, y1), None)):
                return None
            jogs.append(self._jog(blob, x0, lane, *gap, lateness=0))
            enters = gap[0]
            if _blocks(obstacles, x0, y0, gap[0]):
                return None
        if lane != x1:
            if not (gaps := list(_gaps(_between(obstacles, lane, x1), enters, y1))):
                return None
            jogs.append(self._jog(blob, lane, x1, *gaps[-1], lateness=1))
            leaves = gaps[-1][1]
            if _blocks(obstacles, x1, leaves, y1):
                return None
        if len(jogs) == 2 and jogs[0].latest > jogs[1].earliest:
            middle = (max(jogs[0].earliest, jogs[1].earliest) + min(jogs[0].latest, jogs[1].latest)) / 2
            jogs[0].latest = max(middle, jogs[0].earliest)
            jogs[1].earliest = min(middle, jogs[1].latest)
        return None if _blocks(obstacles, lane, enters, leaves) else jogs

    def _backwards(self, span: Span) -> list[Jog]:
        """Round the side, where a node was placed before what feeds it."""
        (x0, y0), (x1, y1), blob = span
        below, above = y0 + self.label_room, y1 - ARROW_ROOM
        lanes = [*_free_lanes(Span((x1, above), (x0, below), blob), self._within(above, below), [])]
        lane = min(lanes, key=lambda x: abs(x - x0) + abs(x - x1), default=(x0 + x1) / 2)
        return self._round(span, lane)

    def _round(self, span: Span, lane: float) -> list[Jog]:
        (x0, y0), (x1, y1), blob = span
        below, above = y0 + self.label_room, y1 - ARROW_ROOM
        return [Jog(blob, x0, lane, below, below + WIRE_PITCH, 0), Jog(blob, lane, x1, above - WIRE_PITCH, above, 1)]


def _bands(span: Span) -> range:
    return range(int(span.start[1] // _BAND), int(span.end[1] // _BAND) + 1)


def _between(boxes: list[Box], one: float, other: float) -> list[Box]:
    low, high = min(one, other) - _CLEARANCE, max(one, other) + _CLEARANCE
    return [box for box in boxes if box.left < high and box.right > low]


def _blocks(boxes: list[Box], lane: float, start: float, end: float) -> bool:
    return start < end and any(box.top < end and box.bottom > start for box in _between(boxes, lane, lane))


def _gaps(boxes: list[Box], start: float, end: float) -> Iterator[Point]:
    """The stretches along the flow that none of the boxes covers, and that a wire can pass through."""
    for top, bottom in [*((box.top, box.bottom) for box in boxes), (end, end)]:
        if top - start > ARROW_ROOM:
            yield start, top
        start = max(start, bottom)


def _is_free(lane: float, taken: list[float]) -> bool:
    nearest = bisect_left(taken, lane - WIRE_PITCH + 1)
    return nearest == len(taken) or taken[nearest] > lane + WIRE_PITCH - 1


def _free_lanes(span: Span, obstacles: list[Box], taken: list[float]) -> Iterator[float]:
    """In each gap between the nodes on the way, the first free lane from either side."""
    passed = [box for box in obstacles if box.top >= span.start[1] and box.bottom <= span.end[1]]
    edge = -math.inf
    for left, right in [*sorted({(box.left, box.right) for box in passed or obstacles}), (math.inf, 0)]:
        low, high = edge + _LANE_MARGIN, left - _LANE_MARGIN
        for lane, step in ((high, -WIRE_PITCH), (low, WIRE_PITCH)):
            while math.isfinite(lane) and low <= lane <= high:
                if _is_free(lane, taken):
                    yield lane
                    break
                lane += step
        edge = max(edge, right)
