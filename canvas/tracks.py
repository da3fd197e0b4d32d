"""Wires that travel sideways through one gap get tracks of their own, in the order that crosses least."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from .geometry import WIRE_PITCH

_OVERLAP_COST = 5  # of two wires that lie on top of each other, in crossings
_WINDOW = 90  # of its room that a jog considers
_MOST_ORDERED = 40


@dataclass(eq=False, slots=True)
class Jog:
    """A sideways stretch of a wire, which may lie anywhere from `earliest` to `latest` along the flow."""

    blob: str
    start: float
    end: float
    earliest: float
    latest: float
    lateness: float  # where in that room it would rather be, from 0 to 1
    along: float = 0


@dataclass(eq=False, slots=True)
class _Bus:
    """Jogs of one blob that share a track."""

    blob: str
    left: float
    right: float
    earliest: float
    latest: float
    jogs: list[Jog] = field(default_factory=list)

    def meets(self, other: "_Bus") -> bool:
        return self.left < other.right + WIRE_PITCH and other.left < self.right + WIRE_PITCH

    def crossings_before(self, other: "_Bus") -> int:
        leaving, arriving = {jog.end for jog in self.jogs}, {jog.start for jog in other.jogs}
        crossed = sum(other.left < x < other.right for x in leaving) + sum(self.left < x < self.right for x in arriving)
        return crossed + _OVERLAP_COST * sum(abs(one - two) < 2 for one in leaving for two in arriving)


def assign_tracks(jogs: Iterable[Jog]) -> None:
    """Set each jog's `along`."""
    for gap in _gaps(jogs):
        for bundle in _bundles(_buses(gap)):
            _spread(_ordered(bundle))


def _gaps(jogs: Iterable[Jog]) -> Iterator[list[_Bus]]:
    """Sets of jogs that could all lie at one place along the flow."""
    alone = []
    for jog in jogs:
        first = jog.earliest + max(jog.latest - jog.earliest - _WINDOW, 0) * jog.lateness
        left, right = sorted((jog.start, jog.end))
        alone.append(_Bus(jog.blob, left, right, first, min(first + _WINDOW, jog.latest), [jog]))
    gap: list[_Bus] = []
    for bus in sorted(alone, key=lambda bus: bus.latest):
        if gap and bus.earliest > gap[0].latest:
            yield gap
            gap = []
        gap.append(bus)
    yield gap


def _buses(gap: list[_Bus]) -> list[_Bus]:
    buses: list[_Bus] = []
    for bus in sorted(gap, key=lambda bus: (bus.blob, bus.left)):
        if buses and (last := buses[-1]).blob == bus.blob and last.meets(bus):
            last.right = max(last.right, bus.right)
            last.earliest, last.latest = max(last.earliest, bus.earliest), min(last.latest, bus.latest)
            last.jogs += bus.jogs
        else:
            buses.append(bus)
    return buses


def _bundles(buses: list[_Bus]) -> list[list[_Bus]]:
    """Sets of buses that get in each other's way."""
    bundles: list[list[_Bus]] = []
    right = -float("inf")
    for bus in sorted(buses, key=lambda bus: bus.left):
        if bus.left >= right + WIRE_PITCH:
            bundles.append([])
        bundles[-1].append(bus)
        right = max(right, bus.right)
    return bundles


def _ordered(bundle: list[_Bus]) -> list[_Bus]:
    if len(bundle) > _MOST_ORDERED:  # a plain fan: what travels farthest goes last
        return sorted(bundle, key=lambda bus: bus.right - bus.left)
    order: list[_Bus] = []
    for bus in sorted(bundle, key=lambda bus: bus.jogs[0].lateness):
        costs = list(accumulate((o.crossings_before(bus) - bus.crossings_before(o) for o in order), initial=0))
        order.insert(len(order) - costs[::-1].index(min(costs)), bus)
    return order


def _spread(order: list[_Bus]) -> None:
    if len(order) > _MOST_ORDERED:
        tracks = list(range(len(order)))
    else:
        tracks = []
        for bus in order:
            tracks.append(1 + max((n for n, other in zip(tracks, order, strict=False) if bus.meets(other)), default=-1))
    earliest, latest = max(bus.earliest for bus in order), min(bus.latest for bus in order)
    pitch = min(WIRE_PITCH, (latest - earliest) / max(*tracks, 1))
    lateness = sum(bus.jogs[0].lateness for bus in order) / len(order)
    first = earliest + (latest - earliest - pitch * max(tracks)) * lateness
    for bus, track in zip(order, tracks, strict=True):
        for jog in bus.jogs:
            jog.along = first + pitch * track
