"""The layer that lets several others read one blob."""

from collections.abc import Sequence

from ..buffer import Shape
from ..formula import add
from ..layer import Family, Layer, Ports, Variables
from ..program import Program
from . import register


@register
class Split(Layer):
    """Gives its input to several tops, and adds up their gradients. A net inserts these by itself where needed."""

    type_name = "Split"
    family = Family.STRUCTURE
    tops = Ports(("copy",), more=True)
    short_name = "split"
    shares_memory = True

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        return [bottoms[0]] * len(self.spec.top)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        """The net gives its tops the bottom's own memory."""

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        if len(top) == 1:
            ops.copy(bottom[0].diff, top[0].diff)
        else:
            ops.map(bottom[0].diff, add, top[0].diff, top[1].diff)
        for copy in top[2:]:
            ops.copy(bottom[0].diff, copy.diff, accumulate=True)
