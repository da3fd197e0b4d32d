"""Long short-term memory."""

from collections.abc import Sequence

from ..buffer import Shape
from ..formula import Term, sigmoid, tanh
from ..layer import Family, Layer, Ports, Variables
from ..program import Program
from ..tensor import Tensor
from . import register
from .activations import sigmoid_gradient, tanh_gradient
from .recurrent import Recurrent


def _cell(i: Term, f: Term, o: Term, g: Term, previous: Term, flag: Term) -> tuple[Term, Term]:
    """The new cell and hidden states, from the gates before their activations."""
    cell = flag * sigmoid(f) * previous + sigmoid(i) * tanh(g)
    return cell, sigmoid(o) * tanh(cell)


def _cell_gradient(
    i: Term, f: Term, o: Term, g: Term, previous: Term, flag: Term, cell: Term, cell_diff: Term, hidden_diff: Term
) -> tuple[Term, ...]:
    """Of the four gates and the previous cell state."""
    i, f, o, g, squashed = sigmoid(i), sigmoid(f), sigmoid(o), tanh(g), tanh(cell)
    total = cell_diff + tanh_gradient(hidden_diff * o, squashed)
    return (
        sigmoid_gradient(total * g, i),
        sigmoid_gradient(total * previous * flag, f),
        sigmoid_gradient(hidden_diff * squashed, o),
        tanh_gradient(total * i, g),
        total * flag * f,
    )


def _quarters(gates: Tensor) -> list[Tensor]:
    units = gates.shape[-1] // 4
    return [gates[..., gate * units : (gate + 1) * units] for gate in range(4)]


@register
class LSTM(Recurrent):
    """A recurrent layer with a memory cell c, guarded by gates: c = f c' + i g, and the output is h = o tanh(c).

    The gates i, f, o and g, in that order, come from Wx x + b + Wh h', where h' and c' are the last step's.
    The input is (time steps, streams, values). The flags are (time steps, streams): 0 where a sequence starts, else
    1. An optional static input (streams, values) joins every step. The state carries over from one pass to the next,
    but gradients do not. With `expose_hidden`, h and c are instead the last two bottoms and tops, with no gradient.
    """

    type_name = "LSTM"
    bottoms = Ports(("input", "continues", "static", "h0", "c0"), optional=3)
    tops = Ports(("output", "last h", "last c"), optional=2)
    short_name = "lstm"
    gate_count = 4
    state_names = ("h0", "c0")

    def _inputs(self, time: int) -> list[Tensor]:
        return [*_quarters(self.gates[time]), self.states[1][time], self.flags[time]]

    def _step(self, ops: Program, time: int) -> None:
        hidden, cell = self.states
        ops.map((cell[time + 1], hidden[time + 1]), _cell, *self._inputs(time))

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        self._unroll(ops, bottom, top)
        ops.copy(top[0].data, self.states[0][1:])

    def _step_backward(self, ops: Program, time: int, gates_diff: Tensor, hidden_diff: Tensor) -> None:
        inputs = *self._inputs(time), self.states[1][time + 1], self.cell_diff, hidden_diff
        ops.map((*_quarters(gates_diff), self.cell_diff), _cell_gradient, *inputs)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        self.cell_diff = Tensor.new(top[0].shape[1:])
        ops.clear(self.cell_diff)
        self._unroll_backward(ops, bottom, top[0].diff)


@register
class LSTMUnit(Layer):
    """One time step of an LSTM, without its weights: c = f c' + i g and h = o tanh(c).

    It takes the last cell state (1, streams, units), the gates i, f, o and g before their activations
    (1, streams, 4 × units), and flags (1, streams) that are 0 where a sequence starts.
    """

    type_name = "LSTMUnit"
    family = Family.RECURRENT
    bottoms = Ports(("last c", "gates", "continues"))
    tops = Ports(("c", "h"))
    short_name = "unit"
    caffe_refuses_gradients = caffe_reads_top = True

    def differentiable(self, bottom: int) -> bool:
        return bottom < 2

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        self.require_axes(bottoms[0], 3, "1, streams, units")
        streams, units = bottoms[0][1:3]
        self.require_shape(bottoms, 0, (1, streams, units), "1, streams, units")
        self.require_shape(bottoms, 1, (1, streams, 4 * units), "1, streams, 4 × units")
        self.require_shape(bottoms, 2, (1, streams), "1, streams")
        return [bottoms[0]] * 2

    def _inputs(self, bottom: Variables) -> list[Tensor]:
        return [*_quarters(bottom[1].data), bottom[0].data, bottom[2].data[..., None]]

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        ops.map((top[0].data, top[1].data), _cell, *self._inputs(bottom))

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        cell_diff, gates_diff = (x.diff if x.wants_gradient else Tensor.new(x.shape) for x in bottom[:2])
        inputs = *self._inputs(bottom), top[0].data, top[0].diff, top[1].diff
        ops.map((*_quarters(gates_diff), cell_diff), _cell_gradient, *inputs)
