"""The plain recurrent layer."""

from ..formula import tanh
from ..layer import Parameter, Ports, Variables
from ..program import Program
from ..tensor import Tensor, Variable
from . import register
from .activations import tanh_gradient
from .inner_product import product_backward
from .recurrent import Recurrent


@register
class RNN(Recurrent):
    """A plain recurrent layer: h = tanh(Wx x + b + Wh h'), with h' from the last step. The output is tanh(Wo h + bo).

    The input is (time steps, streams, values). The flags are (time steps, streams): 0 where a sequence starts, else
    1. An optional static input (streams, values) joins every step. The state carries over from one pass to the next,
    but gradients do not. With `expose_hidden` it is instead a last bottom and a last top, which carry no gradient.
    """

    type_name = "RNN"
    bottoms = Ports(("input", "continues", "static", "h0"), optional=2)
    tops = Ports(("output", "last h"), optional=1)
    short_name = "rnn"
    gate_count = 1
    state_names = ("h0",)

    def _step_parameters(self) -> list[Parameter]:
        return [*super()._step_parameters(), self._weights(self._units, self._units), self._bias(self._units)]

    def _step(self, ops: Program, time: int) -> None:
        ops.map(self.states[0][time + 1], tanh, self.gates[time])

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        self._unroll(ops, bottom, top)
        y, (weights, bias) = top[0].data.as_matrix(2), self.params[-2:]
        ops.matmul(y, self.states[0][1:].as_matrix(2), weights.data.transpose(), bias.data)
        ops.map(y, tanh, y)

    def _step_backward(self, ops: Program, time: int, gates_diff: Tensor, hidden_diff: Tensor) -> None:
        ops.map(gates_diff, tanh_gradient, hidden_diff, self.states[0][time + 1])

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        gradient, hidden = Tensor.new(top[0].shape), Variable(self.states[0][1:], Tensor.new(top[0].shape), True)
        ops.map(gradient, tanh_gradient, top[0].diff, top[0].data)
        product_backward(ops, gradient.as_matrix(2), hidden, 2, *self.params[-2:])
        self._unroll_backward(ops, bottom, hidden.diff)
