"""What LSTM and RNN share: their shapes, their input products and the state that they carry between passes."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..buffer import Buffer, Shape
from ..fillers import draw
from ..formula import affine, multiply
from ..layer import MOST_REPEATS, Family, Layer, Parameter, Variables
from ..problems import LayerError, counted, format_shape
from ..program import Program
from ..tensor import Tensor, Variable
from .inner_product import product_backward


class Recurrent(Layer):
    """Parameters: the input's weights and bias, the static input's weights if there is one, then `_step_parameters`."""

    family = Family.RECURRENT
    blocks = ("recurrent_param",)
    starter = """
        recurrent_param {
          num_output: 32
          weight_filler { type: "uniform" min: -0.1 max: 0.1 } bias_filler { type: "constant" }
        }"""
    caffe_refuses_gradients = True
    gate_count: ClassVar[int]
    state_names: ClassVar[tuple[str, ...]]

    _carried: Buffer | None = None  # (states, streams, units), from the end of the last pass

    @property
    def _units(self) -> int:
        return self.spec.recurrent_param.num_output

    @property
    def _exposed(self) -> int:
        return len(self.state_names) * self.spec.recurrent_param.expose_hidden

    @property
    def _has_static(self) -> bool:
        return len(self.spec.bottom) - self._exposed == 3

    def differentiable(self, bottom: int) -> bool:
        return bottom == 0 or (bottom == 2 and self._has_static)

    def passes_gradient(self, top: int) -> bool:
        return top == 0

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.require_positive(self._units, "num_output")
        if len(bottoms) - self._exposed not in (2, 3) or len(self.spec.top) != 1 + self._exposed:
            states = f", then {' and '.join(self.state_names)}" if self._exposed else ""
            message = (
                f"{'With' if self._exposed else 'Without'} expose_hidden, its bottoms are the input, the continuation "
                f"flags and perhaps a static input{states}; and it has {counted(1 + self._exposed, 'top')}."
            )
            raise LayerError(message, self.field("expose_hidden"))
        self.require_axes(bottoms[0], 3, "time steps, streams, values")
        steps, streams = bottoms[0][:2]
        self.require_at_most(steps, MOST_REPEATS, "The number of time steps", ("bottom", 0))
        self.require_shape(bottoms, 1, (steps, streams), "time steps, streams")
        if self._has_static:
            self.require_axes(bottoms[2], 2, "streams, values", 2)
            self.require_shape(bottoms, 2, (streams, *bottoms[2][1:]), "one row for each stream")
        for position in range(len(bottoms) - self._exposed, len(bottoms)):
            self.require_shape(bottoms, position, (1, streams, self._units), "1, streams, num_output")
        if empty := [shape for shape in bottoms if not all(shape)]:
            raise LayerError(f"Its input ({format_shape(empty[0])}) is empty.")
        return [(steps, streams, self._units), *[(1, streams, self._units)] * self._exposed]

    def _weights(self, *shape: int) -> Parameter:
        filler = self.spec.recurrent_param.weight_filler
        return Parameter(shape, filler, self.field("weight_filler"), multiplies_input=True)

    def _bias(self, size: int) -> Parameter:
        return Parameter((size,), self.spec.recurrent_param.bias_filler, self.field("bias_filler"))

    def _step_parameters(self) -> list[Parameter]:
        """Starting with the weights on the previous hidden state."""
        return [self._weights(self.gate_count * self._units, self._units)]

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        width = self.gate_count * self._units
        static = [self._weights(width, math.prod(bottoms[2][1:]))] if self._has_static else []
        return [self._weights(width, math.prod(bottoms[0][2:])), self._bias(width), *static, *self._step_parameters()]

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        steps, streams = bottoms[0][:2]
        sizes = [math.prod(parameter.shape) for parameter in self.parameters(bottoms) if parameter.multiplies_input]
        static = sizes.pop(1) if self._has_static else 0
        return streams * (steps * sum(sizes) + static)

    def summary(self) -> str:
        return counted(self._units, "unit")

    def filled(self, bottoms: Sequence[Shape]) -> None:
        """Caffe fills a copy of the step's parameters for every time step. Later draws match only if we do too."""
        for parameter in self._step_parameters() * (bottoms[0][0] - 1):
            draw(parameter.filler, parameter.shape, self.surroundings.random)

    def state(self) -> Any:
        return None if self._carried is None else self._carried.read().tolist()

    def restore(self, state: Any) -> None:
        if self._carried is not None and np.shape(state) == self._carried.shape:
            self._carried.write(state)

    @property
    def _hidden_weights(self) -> Variable:
        return self.params[2 + self._has_static]

    def _step(self, ops: Program, time: int) -> None:
        """From `gates[time]` and the states at `time`, write the states at `time + 1`."""
        raise NotImplementedError

    def _unroll(self, ops: Program, bottom: Variables, top: Variables) -> None:
        """Leaves each state's value before every step, and after the last, in `states`."""
        (steps, streams), units = bottom[1].shape, self._units
        self.flags = bottom[1].data[..., None]
        self.gates = Tensor.new((steps, streams, self.gate_count * units))
        self.states = [Tensor.new((steps + 1, streams, units)) for _ in self.state_names]
        self.continued = Tensor.new((steps, streams, units))  # the previous hidden state, or 0 at a sequence's start
        if self._exposed:
            first, last = [x.data[0] for x in bottom[-self._exposed :]], [y.data[0] for y in top[1:]]
        else:
            if self._carried is None or self._carried.shape[1] != streams:
                self._carried = Buffer((len(self.states), streams, units), persistent=True)
            first = last = [Tensor.of(self._carried)[position] for position in range(len(self.states))]
        weights, bias = self.params[0].data.transpose(), self.params[1].data
        ops.matmul(self.gates.as_matrix(2), bottom[0].data.as_matrix(2), weights, bias)
        if self._has_static:
            static = Tensor.new(self.gates.shape[1:])
            ops.matmul(static, bottom[2].data.as_matrix(1), self.params[2].data.transpose())
            ops.copy(self.gates, static, accumulate=True)
        for history, start in zip(self.states, first, strict=True):
            ops.copy(history[0], start)
        for time in range(steps):
            ops.map(self.continued[time], multiply, self.states[0][time], self.flags[time])
            ops.matmul(self.gates[time], self.continued[time], self._hidden_weights.data.transpose(), accumulate=True)
            self._step(ops, time)
        for history, end in zip(self.states, last, strict=True):
            ops.copy(end, history[steps])

    def _step_backward(self, ops: Program, time: int, gates_diff: Tensor, hidden_diff: Tensor) -> None:
        raise NotImplementedError

    def _unroll_backward(self, ops: Program, bottom: Variables, hidden_diffs: Tensor) -> None:
        """`hidden_diffs` is the gradient that reaches each step's hidden state from the output."""
        steps, gates_diff = self.gates.shape[0], Tensor.new(self.gates.shape)
        hidden_diff = Tensor.new(hidden_diffs.shape[1:])
        ops.copy(hidden_diff, hidden_diffs[steps - 1])
        for time in reversed(range(steps)):
            self._step_backward(ops, time, gates_diff[time], hidden_diff)
            if time:
                ops.matmul(hidden_diff, gates_diff[time], self._hidden_weights.data)
                ops.map(hidden_diff, affine, hidden_diff, self.flags[time], hidden_diffs[time - 1])
        rows = gates_diff.as_matrix(2)
        product_backward(ops, rows, bottom[0], 2, self.params[0], self.params[1])
        product_backward(ops, rows, Variable(self.continued, self.continued, False), 2, self._hidden_weights)
        if self._has_static:
            static_diff = Tensor.new(gates_diff.shape[1:])
            ops.sum(static_diff, gates_diff)
            product_backward(ops, static_diff, bottom[2], 1, self.params[2])
