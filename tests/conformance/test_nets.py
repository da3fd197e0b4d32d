"""Whole nets against real Caffe. Each comparison runs fused and unfused."""

import numpy as np
import pytest

from tests.conformance.compare import compare, compare_training
from tests.engine.layers.cases import labels, normal
from tests.engine.layers.nets import FILLERS, convolution, dense, inputs, layer
from tests.engine.layers.random_nets import random_graph

pytestmark = pytest.mark.caffe

POOL = "pooling_param { pool: MAX kernel_size: 2 stride: 2 }"
LENET = (
    inputs(data=(16, 1, 28, 28), label=(16,))
    + convolution("data", "conv1", "num_output: 20 kernel_size: 5")
    + layer("Pooling", "conv1", "pool1", POOL)
    + convolution("pool1", "conv2", "num_output: 50 kernel_size: 5")
    + layer("Pooling", "conv2", "pool2", POOL)
    + dense("pool2", "ip1", 500)
    + layer("ReLU", "ip1", "ip1", name="relu1")
    + dense("ip1", "ip2", 10)
    + layer("SoftmaxWithLoss", "ip2 label", "loss")
).replace('type: "uniform" min: -0.5 max: 0.5', 'type: "xavier"')
BRANCHED = (
    inputs(data=(5, 3, 11, 9), label=(5,), target=(5, 7))
    + convolution("data", "stem", "num_output: 8 kernel_size: 3")
    + layer("ReLU", "stem", "stem", name="relu")
    + convolution("stem", "left", "num_output: 8 kernel_size: 3 pad: 1")
    + layer("BatchNorm", "left", "left", name="bn")
    + layer("Scale", "left", "left", "scale_param { bias_term: true }", "scale")
    + layer("Eltwise", "stem left", "sum")
    + layer("ReLU", "sum", "sum", name="relu2")
    + convolution("stem", "right", "num_output: 5 kernel_size: 1")
    + layer("Concat", "sum right", "both")
    + layer("Pooling", "both", "pool", POOL)
    + layer("Dropout", "pool", "dropped")
    + dense("dropped", "scores", 6)
    + layer("SoftmaxWithLoss", "scores label", "class_loss")
    + layer("Accuracy", "scores label", "accuracy")
    + dense("right", "guess", 7)
    + layer("EuclideanLoss", "guess target", "fit_loss", "loss_weight: 0.3")
)
PAIR = inputs(x=(4, 3), target=(4, 4))
LOSS = layer("EuclideanLoss", "y target", "loss")


def test_lenet(oracle):
    compare(oracle, LENET, {"label": labels(10, 16)}, {"data": normal(16, 1, 28, 28)})
    compare_training(oracle, LENET, {"label": labels(10, 16)})


def test_branched_net_with_two_losses(oracle):
    compare(oracle, BRANCHED, {"label": labels(6, 5)}, {"data": normal(5, 3, 11, 9)})
    compare_training(oracle, BRANCHED, {"label": labels(6, 5)})


@pytest.mark.parametrize("seed", range(60))
def test_random_graph(oracle, seed):
    text = random_graph(seed)
    compare(oracle, text, every_diff=False)
    if "loss_weight" in text:
        compare_training(oracle, text)


@pytest.mark.parametrize("seed", range(85, 105))
def test_random_graph_in_several_plans(oracle, seed):
    """A plan ends before each Filter, and all after it are made again when it keeps another number of items."""
    layers = random_graph(seed).removeprefix("force_backward: true ").splitlines()
    for cut in range(len(layers) - 1 - seed % 3, 0, -3):
        layers.insert(cut, layer("Filter", "items selector", f"kept{cut}"))
    text = inputs(items=(3, 2), selector=(3,)).replace('"input"', '"choice"') + "\n".join(layers)
    compare(oracle, text, *({"selector": each} for each in ([1, 0, 1], [1, 0, 1], [0, 1, 0])), every_diff=False)
    if "loss_weight" in text:
        compare_training(oracle, text, {"selector": [1, 1, 0]})


@pytest.mark.parametrize("seed", range(60, 80))
def test_random_graph_in_test_phase(oracle, seed):
    compare(oracle, random_graph(seed), phase="TEST", backward=False)


def test_a_loss_weight_on_a_flattened_image(oracle):
    text = inputs(data=(2, 3, 5, 5)) + convolution("data", "conv") + layer("Flatten", "conv", "flat", "loss_weight: 2")
    compare_training(oracle, text)


def test_batches_of_different_sizes(oracle):
    sizes = [5, 2, 9, 5]
    feeds = [{"data": normal(n, 3, 11, 9), "label": labels(6, n), "target": normal(n, 7)} for n in sizes]
    compare(oracle, BRANCHED, *feeds)


def test_images_of_different_sizes(oracle):
    text = inputs(x=(1, 2, 8, 8)) + convolution("x", "a") + layer("PReLU", "a", "a", name="prelu")
    text += layer("Pooling", "a", "b", POOL) + layer("LRN", "b", "c") + layer("Softmax", "c", "y")
    text += layer("Pooling", "c", "z", "pooling_param { pool: AVE global_pooling: true }")
    compare(oracle, "force_backward: true " + text, {}, {"x": normal(2, 2, 13, 5)}, {"x": normal(1, 2, 2, 3)})


RULES = [
    "include { phase: TRAIN }",
    "exclude { phase: TRAIN }",
    'include { stage: "a" stage: "b" }',
    'include { stage: "a" } include { stage: "b" }',
    'include { not_stage: "a" }',
    'include { stage: "own" }',
    'exclude { stage: "b" phase: TEST } exclude { min_level: 2 }',
    "include { min_level: 1 max_level: 1 }",
    "include { max_level: -1 }",
    "include { }",
    "phase: TEST",
]


@pytest.mark.parametrize("phase", ["TRAIN", "TEST"])
@pytest.mark.parametrize(("level", "stages"), [(0, ""), (1, "a"), (2, "a b"), (-1, "b")])
def test_phases_stages_and_levels(oracle, phase, level, stages):
    text = 'state { stage: "own" level: 7 phase: TEST }' + inputs(x=(4, 3))
    text += "".join(layer("Dropout", "x", f"y{n}", rule) for n, rule in enumerate(RULES))
    compare(oracle, text, phase=phase, level=level, stages=stages.split())


def shared(*names):
    return " ".join(f'param {{ name: "{name}" }}' for name in names)


PERMISSIVE = 'param { name: "w" share_mode: PERMISSIVE }'
NETS = {
    "shared weights": PAIR + dense("x", "a") + dense("a", "b", 4, shared("w", "b"))
    + dense("b", "y", 4, shared("w", "b")) + LOSS,
    "shared bias only": PAIR + dense("x", "a", 4, shared("", "b")) + dense("a", "y", 4, shared("", "b")) + LOSS,
    "shared and frozen": PAIR + dense("x", "a") + dense("a", "b", 4, 'param { name: "w" lr_mult: 0 }')
    + dense("b", "y", 4, 'param { name: "w" lr_mult: 0 }') + LOSS,
    "tied transposed": inputs(x=(4, 3), target=(4, 3)) + dense("x", "a", 5, shared("w"))
    + dense("a", "y", "3 transpose: true", shared("w")) + LOSS,
    "shared by count": inputs(x=(4, 3), target=(4, 3)) + dense("x", "a", 5, PERMISSIVE)
    + dense("a", "y", 3, PERMISSIVE) + LOSS,
    "shared filters": inputs(x=(2, 4, 5, 5)) + convolution("x", "a", settings=shared("w", "b"))
    + convolution("a", "y", settings=shared("w", "b") + " loss_weight: 0.1"),
    "frozen below": PAIR + dense("x", "a", 4, "param { lr_mult: 0 } param { lr_mult: 0 }")
    + layer("Scale", "a", "a", name="scale") + dense("a", "y") + LOSS,
    "frozen weights": PAIR + dense("x", "a") + dense("a", "y", 4, "param { lr_mult: 0 }") + LOSS,
    "weight on any layer": PAIR + dense("x", "a", 4, "loss_weight: 0.5") + dense("a", "y") + LOSS,
    "weights on two tops": PAIR + dense("x", "a") + layer("Slice", "a", "b c", "loss_weight: [2, -1]"),
    "loss of weight 0": PAIR + dense("x", "y") + layer("EuclideanLoss", "y target", "loss", "loss_weight: 0"),
    "loss without a top": PAIR + dense("x", "y") + layer("EuclideanLoss", "y target", ""),
    "loss of a loss": PAIR + dense("x", "y") + layer("EuclideanLoss", "y target", "e", "loss_weight: 0")
    + layer("Power", "e", "loss", "loss_weight: 1 power_param { power: 0.5 }"),
    "branch without a loss": PAIR + dense("x", "y") + dense("y", "aside") + LOSS,
    "propagate_down off": PAIR + dense("x", "a") + dense("a", "y", 4, "propagate_down: false") + LOSS,
    "propagate_down on one side": PAIR + dense("x", "a") + dense("x", "b")
    + layer("EuclideanLoss", "a b", "loss", "propagate_down: [true, false]"),
    "propagate_down into an input": PAIR + dense("x", "y", 4, "propagate_down: true") + LOSS,
    "propagate_down on one reader": PAIR + dense("x", "a") + dense("a", "b", 4, "propagate_down: false")
    + dense("a", "c") + layer("Eltwise", "b c", "y") + LOSS,
    "force_backward": "force_backward: true " + PAIR + dense("x", "y", 4, "param { lr_mult: 0 }") + LOSS,
    "no force_backward": inputs(x=(4, 3)) + dense("x", "y"),
    "one blob read twice": "force_backward: true " + inputs(x=(4, 3))
    + layer("Eltwise", "x x", "y", "eltwise_param { operation: PROD }"),
    "image read by two kinds of layer": inputs(x=(2, 2, 4, 6)) + convolution("x", "a")
    + dense("a", "b", 3, "loss_weight: 1") + layer("Pooling", "a", "c", POOL) + dense("c", "d", 3, "loss_weight: 1"),
    "image read by a convolution and a frozen product": inputs(x=(2, 4, 4, 6)) + convolution("x", "a")
    + layer("ReLU", "a", "r") + convolution("r", "b", settings="loss_weight: 1")
    + dense("r", "c", 3, "param { lr_mult: 0 } loss_weight: 1"),
    "Silence": PAIR + dense("x", "a", 8) + layer("Slice", "a", "y rest") + layer("Silence", "rest", "") + LOSS,
    "input_dim": 'input: "x" input_dim: [2, 3, 5, 4] input: "z" input_dim: [1, 1, 2, 2]' + convolution("x", "y"),
    "input_shape": 'input: ["x", "z"] input_shape { dim: [4, 3] } input_shape { dim: 2 }' + dense("x", "y"),
    "V1": 'input: "x" input_dim: [2, 3, 5, 4] force_backward: true '
    f'layers {{ name: "a" type: CONVOLUTION bottom: "x" top: "a" blobs_lr: [1, 2] param: ["w", "b"]'
    f" convolution_param {{ num_output: 2 kernel_size: 2 {FILLERS} }} }}"
    'layers { name: "relu" type: RELU bottom: "a" top: "a" }',
    "V0": 'input: "x" input_dim: [2, 3, 5, 4] force_backward: true '
    'layers { layer { name: "pad" type: "padding" pad: 1 } bottom: "x" top: "padded" }'
    f'layers {{ layer {{ name: "a" type: "conv" num_output: 2 kernelsize: 3 {FILLERS} }} bottom: "padded" top: "a" }}'
    'layers { layer { name: "b" type: "pool" pool: AVE kernelsize: 2 stride: 2 } bottom: "a" top: "b" }',
}  # fmt: skip


@pytest.mark.parametrize("name", NETS)
def test_net(oracle, name):
    compare(oracle, NETS[name])
    if any(word in NETS[name] for word in ("Loss", "loss_weight")) and name != "loss of weight 0":
        compare_training(oracle, NETS[name])


def test_inference_folds_batch_norm_into_convolution(oracle):
    statistics = [normal(8) * 3, np.abs(normal(8)) * 3, np.array([3.0])]
    params = {"bn": statistics, "scale": [normal(8), normal(8)]}
    compare(oracle, BRANCHED, {"label": labels(6, 5)}, phase="TEST", params=params, backward=False)
