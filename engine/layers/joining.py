"""Layers that join several blobs into one, or cut one into several."""

import itertools
from collections.abc import Iterator, Sequence

from ...proto.messages import EltwiseParameter, LayerParameter
from ..buffer import Shape
from ..formula import Term, add, equal, multiply, where
from ..layer import Family, Layer, Ports, Variables
from ..problems import LayerError, Problem, Severity, counted, format_shape, setting_fix
from ..program import Program
from ..tensor import Tensor
from . import register


def differing_axes(first: Shape, second: Shape, free_axis: int | None) -> list[int]:
    return [axis for axis, (a, b) in enumerate(zip(first, second, strict=False)) if a != b and axis != free_axis]


def _require_alike(layer: Layer, bottoms: Sequence[Shape], free_axis: int | None = None) -> None:
    first, names = bottoms[0], layer.spec.bottom
    for position, shape in enumerate(bottoms):
        if len(shape) != len(first) or differing_axes(first, shape, free_axis):
            rule = "have one shape" if free_axis is None else f"agree on all axes but axis {free_axis}"
            message = (
                f'Its bottoms must {rule}, but "{names[0]}" is {format_shape(first)} '
                f'and "{names[position]}" is {format_shape(shape)}.'
            )
            raise LayerError(message, ("bottom", position))


def _weighted_sum(x: Term, y: Term, x_weight: Term, y_weight: Term) -> Term:
    return x * x_weight + y * y_weight


def _first_winner(x: Term, y: Term) -> tuple[Term, Term]:
    return where(x > y, x, y), where(x > y, 0, 1)


def _next_winner(best: Term, winner: Term, x: Term, position: Term) -> tuple[Term, Term]:
    return where(x > best, x, best), where(x > best, position, winner)


def _if_winner(gradient: Term, winner: Term, position: Term) -> Term:
    return where(equal(winner, position), gradient, 0)


@register
class Eltwise(Layer):
    """The sum, product or maximum of blobs of one shape, element by element. A sum is how a residual net rejoins.

    A sum may give each bottom a `coeff`: 1 and -1 make a difference.
    """

    type_name = "Eltwise"
    family = Family.STRUCTURE
    bottoms = Ports(("a", "b"), more=True)
    blocks = ("eltwise_param",)
    short_name = "sum"
    starter = "eltwise_param { operation: SUM }"

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        settings = spec.eltwise_param
        self.caffe_reads_top = settings.operation == EltwiseParameter.PROD and not settings.stable_prod_grad

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        settings, path = self.spec.eltwise_param, self.field("coeff")
        if settings.coeff and settings.operation == EltwiseParameter.PROD:
            raise LayerError("Only a SUM takes coeff values.", path, setting_fix(path, None))
        if len(settings.coeff) not in (0, len(bottoms)):
            raise LayerError(f"It has {counted(len(settings.coeff), 'coeff')} for {len(bottoms)} bottoms.", path)
        _require_alike(self, bottoms)
        return bottoms[:1]

    def summary(self) -> str:
        settings = self.spec.eltwise_param
        weights = f" × ({', '.join(f'{weight:g}' for weight in settings.coeff)})" if settings.coeff else ""
        return ("product", "sum" + weights, "maximum")[settings.operation]

    def advice(self) -> Iterator[Problem]:
        if self.spec.eltwise_param.coeff and self.spec.eltwise_param.operation == EltwiseParameter.MAX:
            path = self.field("coeff")
            yield Problem(Severity.WARNING, "MAX ignores coeff.", path, setting_fix(path, None))

    def _weights(self) -> Sequence[float]:
        return self.spec.eltwise_param.coeff or [1] * len(self.spec.bottom)

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        operation, y, inputs = self.spec.eltwise_param.operation, top[0].data, [x.data for x in bottom]
        if operation == EltwiseParameter.PROD:
            _product(ops, y, inputs)
        elif operation == EltwiseParameter.MAX:
            self.winners = Tensor.new(y.shape)
            ops.map((y, self.winners), _first_winner, *inputs[:2])
            for position, x in enumerate(inputs[2:], start=2):
                ops.map((y, self.winners), _next_winner, y, self.winners, x, position)
        else:
            weights = self._weights()
            if weights[0] == weights[1] == 1:
                ops.map(y, add, *inputs[:2])
            else:
                ops.map(y, _weighted_sum, *inputs[:2], *weights[:2])
            for x, weight in zip(inputs[2:], weights[2:], strict=True):
                ops.map(y, multiply, x, weight, accumulate=True)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        operation, gradient = self.spec.eltwise_param.operation, top[0].diff
        for position, (x, weight) in enumerate(zip(bottom, self._weights(), strict=True)):
            if not x.wants_gradient:
                continue
            if operation == EltwiseParameter.PROD:
                _product(ops, x.diff, [gradient, *(other.data for other in bottom if other is not x)])
            elif operation == EltwiseParameter.MAX:
                ops.map(x.diff, _if_winner, gradient, self.winners, position)
            elif weight == 1:
                ops.copy(x.diff, gradient)
            else:
                ops.map(x.diff, multiply, gradient, weight)


def _product(ops: Program, output: Tensor, factors: Sequence[Tensor]) -> None:
    ops.map(output, multiply, *factors[:2])
    for factor in factors[2:]:
        ops.map(output, multiply, output, factor)


class _AlongAxis(Layer):
    family = Family.STRUCTURE
    old_axis_name: str

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        self.safe_in_place = self.shares_memory = len(spec.bottom) == len(spec.top) == 1

    def cut_axis(self, shape: Shape) -> int:
        settings, old = getattr(self.spec, self.blocks[0]), self.old_axis_name
        if not settings.HasField(old):
            return self.axis(settings.axis, shape)
        if settings.HasField("axis"):
            raise LayerError(f"Give axis or {old}, not both.", self.field(old), setting_fix(self.field(old), None))
        return self.axis(getattr(settings, old), shape, old)

    def summary(self) -> str:
        settings, old = getattr(self.spec, self.blocks[0]), self.old_axis_name
        axis = getattr(settings, old) if settings.HasField(old) else settings.axis
        return "channels" if axis == 1 else f"axis {axis}"

    def _pieces(self, whole: Tensor, parts: Variables) -> list[Tensor]:
        axis = self.cut_axis(whole.shape)
        cuts = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
        return [whole.along(axis, slice(start, end)) for start, end in itertools.pairwise(cuts)]


@register
class Concat(_AlongAxis):
    """Joins its bottoms end to end along `axis`, usually the channels. Their other sizes must agree."""

    type_name = "Concat"
    bottoms = Ports(("a", "b"), optional=1, more=True)
    blocks = ("concat_param",)
    short_name = "concat"
    old_axis_name = "concat_dim"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        first, axis = bottoms[0], self.cut_axis(bottoms[0])
        _require_alike(self, bottoms, axis)
        return [(*first[:axis], sum(shape[axis] for shape in bottoms), *first[axis + 1 :])]

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        for x, piece in zip(bottom, self._pieces(top[0].data, bottom), strict=True):
            ops.copy(piece, x.data)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        for x, piece in zip(bottom, self._pieces(top[0].diff, bottom), strict=True):
            if x.wants_gradient:
                ops.copy(x.diff, piece)


@register
class Slice(_AlongAxis):
    """Cuts its input along `axis` into one piece for each top: at each `slice_point`, or else into equal parts."""

    type_name = "Slice"
    tops = Ports(("a", "b"), optional=1, more=True)
    blocks = ("slice_param",)
    short_name = "slice"
    old_axis_name = "slice_dim"

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        shape, axis, path = bottoms[0], self.cut_axis(bottoms[0]), self.field("slice_point")
        size, tops, points = shape[axis], len(self.spec.top), list(self.spec.slice_param.slice_point)
        if not points:
            if size % tops:
                message = (
                    f"Axis {axis} of {format_shape(shape)} has size {size}, which does not divide among {tops} tops."
                )
                raise LayerError(message + " Give slice_point values.", path)
            points = [size // tops * number for number in range(1, tops)]
        elif len(points) != tops - 1:
            message = f"It has {counted(len(points), 'slice_point')}, which make {len(points) + 1} pieces"
            raise LayerError(f"{message}, but {counted(tops, 'top')}.", path)
        elif points[-1] > size or any(a >= b for a, b in itertools.pairwise([0, *points])):
            raise LayerError(f"The slice_point values must rise, from 1 up to axis {axis}'s size of {size}.", path)
        return [
            (*shape[:axis], end - start, *shape[axis + 1 :]) for start, end in itertools.pairwise([0, *points, size])
        ]

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        for y, piece in zip(top, self._pieces(bottom[0].data, top), strict=True):
            ops.copy(y.data, piece)

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        for y, piece in zip(top, self._pieces(bottom[0].diff, top), strict=True):
            ops.copy(piece, y.diff)
