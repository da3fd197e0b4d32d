"""One layer at a time, over varied options and odd sizes. The same cases meet real Caffe and the gradient check."""

from dataclasses import dataclass

import numpy as np

from blobwire.engine.layers import layer_types
from tests.engine.layers.nets import FILLERS, UNIFORM, inputs, layer

_random = np.random.default_rng(0)


def normal(*shape):
    return _random.standard_normal(shape)


def positive(*shape):
    return _random.uniform(0.3, 2, shape)


def labels(classes, *shape):
    return _random.integers(classes, size=shape)


@dataclass
class Case:
    kind: str
    settings: str
    feed: dict
    tops: str
    phase: str

    def __str__(self):
        words = self.settings.replace(FILLERS, "").replace(UNIFORM, "").replace(": ", "=").split()
        shapes = ["x".join(map(str, np.shape(values))) for values in self.feed.values()]
        return "-".join([self.kind, *(word for word in words if word not in "{}"), *shapes])

    @property
    def text(self):
        shapes = {name: np.shape(values) for name, values in self.feed.items()}
        return inputs(**shapes) + layer(self.kind, " ".join(self.feed), self.tops, self.settings, "it")

    @property
    def text_for_caffe(self):
        """With a backward pass. Caffe cannot force some backward, so they get something to learn and a loss."""
        if self.kind not in ("Embed", "BatchReindex", "Filter", "InfogainLoss"):
            return f"force_backward: {str(self.has_gradient).lower()}\n{self.text}"
        source, rest = self.text.split("\n", 1)
        below = layer("Bias", "x0", "x0", "bias_param { num_axes: 0 }") * (self.kind != "Embed")
        above = layer("Reduction", "y", "loss", "loss_weight: 1 reduction_param { operation: SUMSQ }")
        return source + below + rest + above * (self.kind != "InfogainLoss")

    @property
    def has_gradient(self):
        return self.kind not in ("Accuracy", "ArgMax", "Threshold", "Silence")


def case(kind, settings, *bottoms, tops="y", more="", phase="TRAIN"):
    """`settings` go in the layer's first block. A bottom is an array, or the shape of a random one."""
    block = f"{layer_types()[kind].blocks[0]} {{ {settings} }}" if settings else ""
    feed = {f"x{n}": normal(*given) if isinstance(given, tuple) else given for n, given in enumerate(bottoms)}
    return Case(kind, f"{block} {more}", feed, tops, phase)


def each(kind, settings, *bottoms, extra="", **options):
    return [case(kind, f"{one} {extra}".strip(), *bottoms, **options) for one in settings]


IMAGES = (2, 6, 7, 5)
WINDOWS = [
    "kernel_size: 3",
    "kernel_size: 1",
    "kernel_size: 1 stride: 2 pad: 1",
    "kernel_size: 3 stride: 2 pad: 1",
    "kernel_h: 4 kernel_w: 2 stride_h: 1 stride_w: 3 pad_h: 2",
    "kernel_size: [2, 3] dilation: [3, 1] pad: [0, 1]",
    "kernel_size: 2 stride: 3 dilation: 2",
]
FILTERS = [
    *(f"num_output: 5 {window}" for window in WINDOWS),
    "num_output: 4 kernel_size: 3 group: 2 bias_term: false",
    "num_output: 6 kernel_size: 3 group: 6 pad: 1 stride: 2",
    "num_output: 12 kernel_size: 2 group: 6",
    "num_output: 19 kernel_size: 5 pad: 2 force_nd_im2col: true",
    "num_output: 3 kernel_size: 2 axis: 2",
    "num_output: 3 kernel_size: 2 axis: 0",
]
POOLS = [
    "kernel_size: 2 stride: 2",
    "kernel_size: 3",
    "kernel_size: 3 stride: 2 pad: 1",
    "kernel_size: 2 stride: 2 pad: 1",
    "kernel_size: 4 stride: 3 pad: 2",
    "kernel_size: 6 stride: 2",
    "kernel_size: 1 stride: 2",
    "kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 1 pad_h: 0 pad_w: 1",
    "global_pooling: true",
]
NORMALIZATIONS = [
    "",
    "normalize: false",
    "normalize: true",
    *(f"normalization: {m}" for m in ("FULL", "BATCH_SIZE", "NONE")),
]
FLAGS = np.array([[0, 1, 0], [1, 1, 1], [1, 0, 1], [1, 1, 0]])
TIED = np.round(normal(*IMAGES))
RECURRENT = f"num_output: 5 {FILLERS}"


def _vision():
    for kind in ("Convolution", "Deconvolution"):
        yield from each(kind, FILTERS, IMAGES, extra=FILLERS)
        yield case(kind, f"num_output: 4 kernel_size: 3 stride: 2 pad: 1 group: 2 {FILLERS}", (2, 2, 5, 4, 3))
        yield case(kind, f"num_output: 3 kernel_size: 3 dilation: 2 {FILLERS}", (3, 2, 11))
        yield case(kind, f"num_output: 3 kernel_size: 2 {FILLERS}", IMAGES, IMAGES, tops="y z")
        yield case(kind, f"num_output: 17 kernel_size: 3 {FILLERS}", (1, 1, 9, 9))
    yield from each("Im2col", WINDOWS, IMAGES)
    yield case("Im2col", "kernel_size: 2 pad: 1", (2, 2, 3, 4, 3))
    yield case("Im2col", "kernel_size: 2 axis: 2", IMAGES)
    for method in ("MAX", "AVE"):
        yield from each("Pooling", POOLS, IMAGES, extra=f"pool: {method}")
        yield from each("SPP", [f"pyramid_height: {n}" for n in (1, 2, 3)], (2, 3, 13, 8), extra=f"pool: {method}")
    yield case("Pooling", "kernel_size: 3 stride: 2", IMAGES, tops="y where")
    yield from each("Crop", ["", "offset: 1", "axis: 1 offset: [2, 0, 1]", "axis: -1", "axis: 0"], IMAGES, (1, 3, 4, 3))


def _learned():
    options = ["", "bias_term: false", "transpose: true", "axis: 2", "axis: -1", "axis: 0"]
    yield from each("InnerProduct", options, IMAGES, extra=f"num_output: 7 {FILLERS}")
    yield case("InnerProduct", f"num_output: 1 {FILLERS}", (1, 3))
    yield from each("Embed", ["", "bias_term: false"], labels(4, 3, 5), extra=f"input_dim: 6 num_output: 7 {FILLERS}")
    yield case("Parameter", "shape { dim: 3 dim: 2 }")
    for kind, states, tops in (("LSTM", 2, "y h c"), ("RNN", 1, "y h")):
        hidden = [(1, 3, 5)] * states
        yield case(kind, RECURRENT, (4, 3, 2, 3), FLAGS)
        yield case(kind, RECURRENT, (1, 3, 7), FLAGS[:1])
        yield case(kind, RECURRENT, (4, 3, 2), FLAGS, (3, 2, 2))
        yield case(kind, f"{RECURRENT} expose_hidden: true", (4, 3, 2), FLAGS, *hidden, tops=tops)
        yield case(kind, f"{RECURRENT} expose_hidden: true", (4, 3, 2), FLAGS, (3, 4), *hidden, tops=tops)
    yield case("LSTMUnit", "", (1, 3, 5), (1, 3, 20), FLAGS[:1], tops="c h")


def _activations():
    for kind in ("ReLU", "Sigmoid", "TanH", "AbsVal", "BNLL", "ELU", "Exp", "Threshold", "Power", "Softmax", "PReLU"):
        yield case(kind, "", IMAGES)
    for kind in ("Sigmoid", "TanH", "BNLL", "Softmax"):
        yield case(kind, "", normal(3, 37) * 40)
    yield from each("ReLU", ["negative_slope: 0.1", "negative_slope: -2"], (5, 37))
    yield from each("PReLU", [f"filler {UNIFORM}", "channel_shared: true"], (3, 5, 7))
    yield case("PReLU", f"filler {UNIFORM}", (4, 9))
    yield case("ELU", "alpha: 0.3", (37,))
    yield case("Threshold", "threshold: 0.5", ())
    yield from each("Exp", ["base: 2 scale: 0.5 shift: -1", "base: 0.5"], (5, 37))
    yield from each("Log", ["", "base: 10 scale: 2 shift: 0.5"], positive(5, 37))
    yield from each("Power", [f"power: {n}" for n in (0, 1, 2, 3, 4)], (5, 37), extra="scale: -0.7 shift: 0.3")
    yield from each("Power", [f"power: {n}" for n in (0.5, -1, -0.75, 2.5)], positive(5, 37), extra="scale: 2")
    yield case("Power", "power: -3", -positive(5, 7))
    yield case("Power", "power: 3 scale: 0 shift: 2", (5, 7))
    yield from each("Softmax", ["axis: 0", "axis: 2", "axis: -1"], IMAGES)


def _normalizations():
    yield case("Dropout", "dropout_ratio: 0.3", IMAGES)
    yield case("Dropout", "dropout_ratio: 0", (3, 5))
    yield case("Dropout", "", (3, 5), phase="TEST")
    sizes = ["", "local_size: 1", "local_size: 3 alpha: 0.2 beta: 0.4 k: 2", "local_size: 15"]
    yield from each("LRN", sizes, IMAGES)
    yield from each("LRN", sizes, IMAGES, extra="norm_region: WITHIN_CHANNEL")
    yield from each("MVN", ["", "across_channels: true", "normalize_variance: false", "eps: 0.001"], IMAGES)
    yield case("MVN", "across_channels: true", (3, 9))
    yield from each("BatchNorm", ["", "moving_average_fraction: 0.5 eps: 0.1"], normal(*IMAGES) * 2 + 3)
    yield case("BatchNorm", "", (9, 4))
    yield case("BatchNorm", "use_global_stats: false", (3, 4, 5), phase="TEST")
    yield case("BatchNorm", "eps: 0.5", IMAGES, phase="TEST")
    spans = ["", "axis: 0", "axis: 2 num_axes: 2", "axis: 1 num_axes: -1", "num_axes: 0", "axis: -1"]
    yield from each("Bias", spans, IMAGES, extra=f"filler {UNIFORM}")
    yield from each("Scale", spans, IMAGES, extra=f"filler {UNIFORM} bias_term: true bias_filler {UNIFORM}")
    yield case("Scale", "", (3, 5))
    for kind in ("Scale", "Bias"):
        yield case(kind, "axis: 0", IMAGES, (2, 6))
        yield case(kind, "axis: 0", IMAGES, IMAGES)
        yield case(kind, "", IMAGES, ())
    yield case("Scale", f"bias_term: true bias_filler {UNIFORM}", IMAGES, (6, 7))


def _structure():
    operations = ["", "operation: PROD", "operation: PROD stable_prod_grad: false", "operation: MAX"]
    yield from each("Eltwise", [*operations, "coeff: [1, -0.5]"], IMAGES, IMAGES)
    yield from each("Eltwise", [*operations, "coeff: [2, 1, -3]"], (3, 7), (3, 7), (3, 7))
    yield case("Concat", "", IMAGES, (2, 1, 7, 5), (2, 3, 7, 5))
    yield from each("Concat", ["axis: 0", "axis: -1", "concat_dim: 2"], IMAGES, IMAGES)
    yield case("Concat", "", (3, 4))
    yield from each("Slice", ["", "slice_point: [1, 4]", "slice_dim: 2 slice_point: [2, 3]"], IMAGES, tops="a b c")
    yield from each("Slice", ["axis: 0", "axis: -1 slice_point: 4"], IMAGES, tops="a b")
    yield case("Split", "", IMAGES, tops="a b c")
    yield case("Silence", "", IMAGES, (3,), tops="")
    yield from each("Flatten", ["", "axis: 0", "axis: 2", "axis: 0 end_axis: -2"], IMAGES)
    reshapes = [
        "shape { dim: [0, -1] }",
        "shape { dim: [-1, 3, 2, 0, 1] }",
        "shape { dim: [3, 2] } axis: 1 num_axes: 1",
    ]
    yield from each("Reshape", [*reshapes, "shape { dim: 1 } axis: -1", "shape { dim: [-1, 5, 7] } axis: -4"], IMAGES)
    yield from each("Tile", ["tiles: 3", "axis: 0 tiles: 2", "axis: -1 tiles: 4", "tiles: 1"], IMAGES)
    for operation in ("SUM", "ASUM", "SUMSQ", "MEAN"):
        yield from each("Reduction", ["", "axis: 2 coeff: -2"], (2, 3, 4, 5), extra=f"operation: {operation}")
    yield case("Reduction", "axis: 1", IMAGES)
    ranks = ["", "top_k: 3", "top_k: 4 out_max_val: true", "axis: 1", "axis: -1 top_k: 5", "axis: 2 out_max_val: true"]
    yield from each("ArgMax", ranks, TIED)
    yield case("ArgMax", "top_k: 2", (3, 9))
    yield case("BatchReindex", "", (4, 3, 2, 5), np.array([3, 0, 0, 2, 3]))
    yield case("Filter", "", (5, 3, 2, 2), (5,), np.array([1, 0, 0.5, 0, -1]), tops="y z")


def _losses():
    for options in NORMALIZATIONS:
        more = f"loss_param {{ ignore_label: 2 {options} }}"
        yield case("SoftmaxWithLoss", "", (3, 4, 2, 5), labels(4, 3, 1, 2, 5), more=more)
        yield case("SigmoidCrossEntropyLoss", "", (3, 4, 5), labels(3, 3, 20), more=more)
        if not options.startswith("normalize:"):
            yield case("InfogainLoss", "", (3, 4, 2, 5), labels(4, 3, 1, 2, 5), positive(4, 4), more=more)
    yield case("SoftmaxWithLoss", "", (7, 19), labels(19, 7), more="loss_weight: 0.3")
    yield case("SoftmaxWithLoss", "axis: 2", (3, 2, 5), labels(5, 3, 2))
    yield case("SoftmaxWithLoss", "", (3, 4), np.full(3, -1), more="loss_param { ignore_label: -1 }")
    yield case("SigmoidCrossEntropyLoss", "", normal(4, 9) * 5, positive(4, 9) / 2, more="loss_weight: 2")
    yield case("InfogainLoss", "axis: 2", (3, 2, 5), labels(5, 3, 2), positive(1, 1, 5, 5), more="loss_weight: 2")
    yield case("EuclideanLoss", "", IMAGES, (2, 210), more="loss_weight: 0.5")
    yield case("EuclideanLoss", "", (5, 1), (5,))
    yield from each("HingeLoss", ["", "norm: L2"], (7, 3, 2), labels(6, 7), more="loss_weight: 3")
    yield case("MultinomialLogisticLoss", "", positive(7, 5) / 2, labels(5, 7), more="loss_weight: 3")
    yield from each(
        "ContrastiveLoss", ["", "margin: 3", "margin: 6 legacy_version: true"], (9, 3), (9, 3), labels(2, 9)
    )
    yield from each("Accuracy", ["", "top_k: 3", "ignore_label: 1"], (37, 5), labels(4, 37), tops="y each")
    yield case("Accuracy", "axis: 2 top_k: 2", (3, 4, 5, 2), labels(5, 3, 4, 2))


CASES = [*_vision(), *_learned(), *_activations(), *_normalizations(), *_structure(), *_losses()]
BEYOND_CAFFE = [
    case("Swish", "beta: 1.5", IMAGES),
    case("Clip", "min: -0.5 max: 1", IMAGES),
    case("Pooling", "kernel_size: 2 stride: 2 round_mode: FLOOR", IMAGES),
    case("Pooling", "kernel_size: 3 stride: 2 pool: STOCHASTIC", positive(*IMAGES)),
    case("Pooling", "kernel_size: 3 stride: 2 pool: STOCHASTIC", positive(*IMAGES), phase="TEST"),
    case("SoftmaxWithLoss", "", (7, 5), labels(5, 7), tops="y p", more="loss_weight: [1, 0]"),
]
COMPUTING = {each.kind for each in CASES + BEYOND_CAFFE}
