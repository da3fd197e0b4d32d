"""The layers that work value by value, or only rearrange, as ONNX operators. `WRITERS` has every layer type."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from ...proto.errors import BlobwireError
from ...proto.messages import TRAIN, EltwiseParameter, ReductionParameter
from ..layers.activations import Curve
from . import onnx_recurrent, onnx_vision
from .onnx_graph import FLOAT, INT64, Step, fixed, integers

Writer = Callable[[Step], str | Sequence[str]]


def _plain(kind: str) -> Writer:
    return lambda step: step.op(kind, step.x)


def _operands(step: Step) -> tuple[float, ...]:
    assert isinstance(step.layer, Curve)
    return step.layer.operands()


def _relu(step: Step) -> str:
    slope = step.settings.negative_slope
    return step.op("LeakyRelu", step.x, alpha=slope) if slope else step.op("Relu", step.x)


def _prelu(step: Step) -> str:
    return step.op("PRelu", step.x, step.weights[0].reshape(-1, *[1] * (step.rank - 2)))


def _power(step: Step) -> str:
    base = step.graph.affine(step.x, step.settings.scale, step.settings.shift)
    return base if step.settings.power == 1 else step.op("Pow", base, step.settings.power)


def _log(step: Step) -> str:
    scale, shift, factor = _operands(step)
    return step.graph.affine(step.op("Log", step.graph.affine(step.x, scale, shift)), factor, 0)


def _dropout(step: Step) -> str:
    if step.layer.phase == TRAIN:
        raise BlobwireError("its phase is set to TRAIN, so its output is random")
    return step.x


def _dummy_data(step: Step) -> list[str]:
    fillers = list(step.settings.data_filler)
    if any(filler.type != "constant" for filler in fillers):
        raise BlobwireError("its output is random")
    values = itertools.cycle([filler.value for filler in fillers] or [0])
    return [step.op("Expand", next(values), integers(*map(fixed, sizes))) for sizes in step.top_sizes]


def _inner_product(step: Step) -> str:
    axis = step.settings.axis % step.rank
    rows = step.x if (axis, step.rank) == (1, 2) else step.op("Flatten", step.x, axis=axis)
    product = step.op("Gemm", rows, *step.parameters(), transB=int(not step.settings.transpose))
    return product if axis == 1 else step.as_top(product)


def _embed(step: Step) -> str:
    table, *bias = step.parameters()
    vectors = step.op("Gather", table, step.op("Cast", step.x, to=INT64))
    return step.op("Add", vectors, *bias) if bias else vectors


def _aligned(step: Step, kinds: Sequence[str]) -> str:
    """Scale and Bias, whose operands line up with the input from `axis` on."""
    rank = len(step.shapes[1]) if len(step.shapes) > 1 else step.weights[0].ndim
    trailing = step.rank - step.settings.axis % step.rank - rank if rank else 0
    operands = [
        *(step.op("Unsqueeze", x, integers(*range(-trailing, 0))) if trailing else x for x in step.bottoms[1:]),
        *(step.graph.constant(values.reshape(values.shape + (1,) * trailing)) for values in step.weights),
    ]
    result = step.x
    for kind, operand in zip(kinds, operands, strict=False):
        result = step.op(kind, result, operand)
    return result


def _eltwise(step: Step) -> str:
    operation, terms = step.settings.operation, step.bottoms
    if operation == EltwiseParameter.SUM and step.settings.coeff:
        terms = [step.graph.affine(x, weight, 0) for x, weight in zip(terms, step.settings.coeff, strict=True)]
    kind = {EltwiseParameter.SUM: "Add", EltwiseParameter.PROD: "Mul", EltwiseParameter.MAX: "Max"}[operation]
    return functools.reduce(lambda a, b: step.op(kind, a, b), terms)


def _axis(step: Step, old_name: str) -> int:
    return int(getattr(step.settings, old_name if step.settings.HasField(old_name) else "axis")) % step.rank


def _slice(step: Step) -> list[str]:
    axis = _axis(step, "slice_dim")
    lengths = integers(*(fixed(sizes[axis]) for sizes in step.top_sizes))
    return step.graph.many("Split", [step.x, lengths], len(lengths), axis=axis)


def _flatten(step: Step) -> str:
    is_usual = step.settings.axis % step.rank == 1 and len(step.top_sizes[0]) == 2
    return step.op("Flatten", step.x) if is_usual else step.as_top(step.x)


def _tile(step: Step) -> str:
    repeats = np.ones(step.rank, np.int64)
    repeats[step.settings.axis] = step.settings.tiles
    return step.op("Tile", step.x, repeats)


def _crop(step: Step) -> str:
    first = step.settings.axis % step.rank
    starts = np.broadcast_to(integers(*step.settings.offset or [0]), step.rank - first)
    ends = step.op("Add", step.op("Shape", step.bottoms[1], start=first), starts)
    return step.op("Slice", step.x, starts, ends, integers(*range(first, step.rank)))


def _reduction(step: Step) -> str:
    operation, axes = step.settings.operation, list(range(len(step.top_sizes[0]), step.rank))
    if operation == ReductionParameter.SUM:
        total = step.op("ReduceSum", step.x, integers(*axes), keepdims=0)
    else:
        kind = {"ASUM": "ReduceL1", "SUMSQ": "ReduceSumSquare", "MEAN": "ReduceMean"}
        total = step.op(kind[ReductionParameter.ReductionOp.Name(operation)], step.x, axes=axes, keepdims=0)
    return step.graph.affine(total, step.settings.coeff, 0)


def _argmax(step: Step) -> str:
    """Of equal values Caffe prefers the later and ONNX the earlier, so they are ranked in reverse."""
    settings, has_axis = step.settings, step.settings.HasField("axis")
    x, axis = (step.x, settings.axis % step.rank) if has_axis else (step.op("Flatten", step.x), 1)
    count = fixed(step.sizes[0][axis]) if has_axis else math.prod(map(fixed, step.sizes[0][1:]))
    backwards = step.op("Slice", x, integers(-1), integers(-count - 1), integers(axis), integers(-1))
    values, places = step.graph.many("TopK", [backwards, integers(settings.top_k)], 2, axis=axis)
    if has_axis and settings.out_max_val:
        return values
    places = step.op("Sub", count - 1, step.op("Cast", places, to=FLOAT))
    if has_axis:
        return places
    return step.as_top(step.op("Concat", places, values, axis=1) if settings.out_max_val else places)


def _filter(step: Step) -> list[str]:
    *inputs, selector = step.bottoms
    kept = step.op("Not", step.op("Equal", step.op("Reshape", selector, integers(-1)), 0))
    return [step.op("Compress", x, kept, axis=0) for x in inputs]


WRITERS: dict[str, Writer] = {
    "AbsVal": _plain("Abs"),
    "ArgMax": _argmax,
    "BatchNorm": onnx_vision.batch_norm,
    "BatchReindex": lambda step: step.op("Gather", step.x, step.op("Cast", step.bottoms[1], to=INT64)),
    "Bias": lambda step: _aligned(step, ["Add"]),
    "BNLL": _plain("Softplus"),
    "Clip": lambda step: step.op("Clip", step.x, *_operands(step)),
    "Concat": lambda step: step.op("Concat", *step.bottoms, axis=_axis(step, "concat_dim")),
    "Convolution": lambda step: onnx_vision.convolution(step, "Conv"),
    "Crop": _crop,
    "Deconvolution": lambda step: onnx_vision.convolution(step, "ConvTranspose"),
    "Dropout": _dropout,
    "DummyData": _dummy_data,
    "Eltwise": _eltwise,
    "ELU": lambda step: step.op("Elu", step.x, alpha=step.settings.alpha),
    "Embed": _embed,
    "Exp": lambda step: step.op("Exp", step.graph.affine(step.x, *_operands(step))),
    "Filter": _filter,
    "Flatten": _flatten,
    "Im2col": onnx_vision.im2col,
    "InnerProduct": _inner_product,
    "Log": _log,
    "LRN": onnx_vision.lrn,
    "LSTM": onnx_recurrent.lstm,
    "LSTMUnit": onnx_recurrent.lstm_unit,
    "MVN": onnx_vision.mvn,
    "Parameter": Step.parameters,
    "Pooling": onnx_vision.pooling,
    "Power": _power,
    "PReLU": _prelu,
    "Reduction": _reduction,
    "ReLU": _relu,
    "Reshape": lambda step: step.as_top(step.x),
    "RNN": onnx_recurrent.rnn,
    "Scale": lambda step: _aligned(step, ["Mul", "Add"]),
    "Sigmoid": _plain("Sigmoid"),
    "Silence": lambda step: [],
    "Slice": _slice,
    "Softmax": lambda step: step.op("Softmax", step.x, axis=step.settings.axis),
    "Split": lambda step: [step.x] * len(step.top_sizes),
    "SPP": onnx_vision.pyramid,
    "Swish": lambda step: step.op("Mul", step.x, step.op("Sigmoid", step.graph.affine(step.x, step.settings.beta, 0))),
    "TanH": _plain("Tanh"),
    "Threshold": lambda step: step.op("Cast", step.op("Greater", step.x, step.settings.threshold), to=FLOAT),
    "Tile": _tile,
}
