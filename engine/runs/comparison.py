"""How two runs differ: in their layers, their solvers and what they started from."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import Message

from ...proto.messages import LayerParameter, NetParameter, Phase
from ...proto.values import format_value
from .run import Run

ABSENT = "absent"
_OWN_TO_EACH_RUN = ("net", "train_net", "snapshot_prefix")


class Difference(NamedTuple):
    """A layer that only one run has gives one difference, with no field, and its type against ABSENT."""

    place: str  # "solver", "net", "start", or a layer's name, with its phase if the name is used twice
    field: str
    first: str
    second: str
    layers: tuple[int | None, int | None] = (None, None)  # the layer's position in each net


def compare_runs(first: Run, second: Run) -> list[Difference]:
    (one, one_solver), (other, other_solver) = first.documents(), second.documents()
    found = compare_nets(*(net.message if net else NetParameter() for net in (one, other)))
    found += _changes("solver", one_solver.message, other_solver.message, _OWN_TO_EACH_RUN)
    start = Difference("start", "", _start(first), _start(second))
    return found + [start] * (start.first != start.second)


def _start(run: Run) -> str:
    info = run.info()
    return info.get("resumed_from") or ", ".join(info.get("weights", ())) or "new weights"


def compare_nets(first: NetParameter, second: NetParameter) -> list[Difference]:
    """Layers are matched by name, as weights are. Comments, and defaults that are written out, make no difference."""
    repeated = {name for net in (first, second) for name, n in Counter(x.name for x in net.layer).items() if n > 1}
    one, other = _keyed(first, repeated), _keyed(second, repeated)
    found = list(_changes("net", first, second, ("layer",)))
    for key in sorted(one | other, key=lambda key: other.get(key, one.get(key, 0))):
        places = one.get(key), other.get(key)
        if key in one and key in other:
            changes = _changes(key, first.layer[one[key]], second.layer[other[key]], ("blobs",))
            found += (change._replace(layers=places) for change in changes)
        elif key in one:
            found.append(Difference(key, "", first.layer[one[key]].type, ABSENT, places))
        else:
            found.append(Difference(key, "", ABSENT, second.layer[other[key]].type, places))
    return found


def _keyed(net: NetParameter, repeated: set[str]) -> dict[str, int]:
    keys: dict[str, int] = {}
    for position, layer in enumerate(net.layer):
        key = layer.name + (_phases(layer) if layer.name in repeated else "")
        while key in keys:
            key += "′"
        keys[key] = position
    return keys


def _phases(layer: LayerParameter) -> str:
    return "".join(f" ({Phase.Name(rule.phase)})" for rule in layer.include if rule.HasField("phase"))


def _changes(place: str, first: Message, second: Message, ignored: tuple[str, ...]) -> Iterator[Difference]:
    for field, one, other in _fields(first, second, "", ignored):
        yield Difference(place, field, one, other)


def _fields(first: Any, second: Any, prefix: str, ignored: tuple[str, ...] = ()) -> Iterator[tuple[str, str, str]]:
    given = {field.name: field for message in (first, second) for field, _ in message.ListFields()}
    for name, field in given.items():
        one, other = getattr(first, name), getattr(second, name)
        if name in ignored or (one == other and (field.is_repeated or field.has_default_value or field.message_type)):
            continue
        if field.message_type and field.is_repeated:
            for index in range(max(len(one), len(other))):
                empty = type((one or other)[0])()
                pair = (side[index] if index < len(side) else empty for side in (one, other))
                yield from _fields(*pair, prefix=f"{prefix}{name}[{index}].")  # type: ignore[misc]
        elif field.message_type:
            yield from _fields(one, other, f"{prefix}{name}.")
        elif (shown := [_shown(message, field) for message in (first, second)])[0] != shown[1]:
            yield prefix + name, shown[0], shown[1]


def _shown(message: Any, field: Any) -> str:
    value = getattr(message, field.name)
    values = list(value) if field.is_repeated else [value] * (message.HasField(field.name) or field.has_default_value)
    return ", ".join(each if isinstance(each, str) else format_value(field, each) for each in values) or "not set"
