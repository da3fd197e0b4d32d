"""What the arrow keys do."""

from .diagram import Diagram
from .model import EditorModel

_NUDGE = 12


def nudge(model: EditorModel, step: tuple[int, int]) -> None:
    positions, dx, dy = model.arrangement.positions, step[0] * _NUDGE, step[1] * _NUDGE
    if moved := {key: (positions[key][0] + dx, positions[key][1] + dy) for key in model.selection}:
        model.move(moved, merge=True)


def walk(model: EditorModel, diagram: Diagram, step: tuple[int, int], extend: bool) -> None:
    selection = model.selection
    key = _neighbour(diagram, diagram.node_of.get(selection[-1]) if selection else None, step)
    if key is not None:
        layers = diagram.nodes[key].layers
        model.select([*(layer for layer in selection if extend and layer not in layers), *layers])


def _neighbour(diagram: Diagram, current: int | None, step: tuple[int, int]) -> int | None:
    """The next node in a direction on the screen: one that is wired to this one if there is any, else the nearest."""
    if current is None:
        return next(iter(diagram.nodes), None)
    flow = diagram.direction.flow
    sideways, onwards = flow(*step)
    x, y = flow(*diagram.positions[current])
    ends = [(wire.start[0], wire.end[0]) if onwards > 0 else (wire.end[0], wire.start[0]) for wire in diagram.wires]
    wired = [far for near, far in ends if near == current and onwards]

    def offset(key: int) -> tuple[float, float]:
        """How far a node is ahead, and how far off the line."""
        across, along = flow(*diagram.positions[key])
        if onwards:
            return (along - y) * onwards, abs(across - x)
        return (across - x) * sideways, abs(along - y)

    if wired:
        return min(wired, key=lambda key: (abs(offset(key)[0]), offset(key)[1]))
    ahead = [key for key in diagram.nodes if offset(key)[0] > 0]
    return min(ahead, key=lambda key: offset(key)[0] + 4 * offset(key)[1], default=None)
