"""Recurrent layers as ONNX loops. ONNX's own LSTM and RNN cannot start a new sequence in mid-stream, as Caffe's can."""

from collections.abc import Callable

import onnx

from .onnx_graph import FLOAT, Graph, Step, integers

Advance = Callable[[Graph, str, list[str], str], list[str]]  # from gates, states and flags to the next states


def _cell(graph: Graph, gates: str, previous: str, flags: str) -> tuple[str, str]:
    """The new cell and hidden states."""
    *valves, candidate = graph.many("Split", [gates], 4, axis=-1)
    take, keep, show = (graph.op("Sigmoid", valve) for valve in valves)
    kept = graph.op("Mul", graph.op("Mul", flags, keep), previous)
    cell = graph.op("Add", kept, graph.op("Mul", take, graph.op("Tanh", candidate)))
    return cell, graph.op("Mul", show, graph.op("Tanh", cell))


def lstm_unit(step: Step) -> tuple[str, str]:
    previous, gates, flags = step.bottoms
    return _cell(step.graph, gates, previous, step.op("Unsqueeze", flags, integers(-1)))


def lstm(step: Step) -> list[str]:
    return _unroll(step, 2, lambda graph, gates, states, flags: list(_cell(graph, gates, states[1], flags))[::-1])


def rnn(step: Step) -> list[str]:
    hidden, *last = _unroll(step, 1, lambda graph, gates, states, flags: [graph.op("Tanh", gates)])
    weights, bias = step.weights[-2:]
    return [step.op("Tanh", step.op("Add", step.op("MatMul", hidden, weights.T), bias)), *last]


def _unroll(step: Step, count: int, advance: Advance) -> list[str]:
    """The hidden state at every time, then the `count` last states if they are exposed. Otherwise they start at 0."""
    graph, exposed = step.graph, count * step.settings.expose_hidden
    has_static = len(step.bottoms) - exposed == 3
    rows = step.op("Reshape", step.x, integers(0, 0, -1))
    gates = step.op("Add", step.op("MatMul", rows, step.weights[0].T), step.weights[1])
    if has_static:
        gates = step.op("Add", gates, step.op("MatMul", step.op("Flatten", step.bottoms[2]), step.weights[2].T))
    if exposed:
        first = [step.op("Squeeze", state, integers(0)) for state in step.bottoms[-exposed:]]
    else:
        streams = step.op("Shape", step.x, start=1, end=2)
        first = [step.op("Expand", 0, step.op("Concat", streams, integers(step.settings.num_output), axis=0))] * count
    flags = step.op("Unsqueeze", step.bottoms[1], integers(-1))

    outside, graph.nodes = graph.nodes, []
    *states, given, flag = inputs = [graph.name(f"{graph.scope}/step") for _ in range(count + 2)]
    recalled = step.op("MatMul", step.op("Mul", states[0], flag), step.weights[2 + has_static].T)
    outputs = advance(graph, step.op("Add", given, recalled), states, flag)
    outputs.append(step.op("Identity", outputs[0]))
    taken, made = (
        [onnx.helper.make_tensor_value_info(name, FLOAT, [None] * 2) for name in side] for side in (inputs, outputs)
    )
    body, graph.nodes = onnx.helper.make_graph(graph.nodes, graph.name(f"{graph.scope}/body"), taken, made), outside

    *last, hidden = graph.many("Scan", [*first, gates, flags], count + 1, body=body, num_scan_inputs=2)
    return [hidden, *(step.op("Unsqueeze", state, integers(0)) for state in last[:exposed])]
