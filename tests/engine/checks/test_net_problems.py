"""One mistake gives one problem, with a plain sentence, the right line and a fix that works."""

import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.conftest import ROOT
from tests.engine.checks.mistakes import LOSS, Mistake, assert_one_problem, documents, problems_of
from tests.engine.layers.nets import convolution, dense, inputs, layer

POOLING = "kernel_size: 2 stride: 2"
STRIDED = "num_output: 4 kernel_size: 3 stride: 2"
SUM = layer("Eltwise", "pool c", "sum")
READS_POOL = 'bottom: "pool" top: "ip"'
READS_SCORES = 'bottom: "ip"\n'


def inserted(*layers, then="pool"):
    """Layers after the pooling, and the blob that the classifier reads."""
    return {READS_POOL: f'bottom: "{then}" top: "ip"', "# more\n": "".join(layers)}


WIRING = {
    "misspelt bottom": Mistake(
        {READS_POOL: 'bottom: "pol" top: "ip"'}, "error", 'makes the blob "pol". Did you mean "pool"?', '"pol"',
        "Read pool",
    ),
    "layer's name for its blob": Mistake(
        {'"conv" top: "pool"': '"relu" top: "pool"'}, "error", 'Did you mean "conv"?', 'bottom: "relu"', "Read conv"
    ),
    "unknown bottom": Mistake({READS_POOL: 'bottom: "zzz" top: "ip"'}, "error", 'makes the blob "zzz".', '"zzz"'),
    "renamed top with two readers": Mistake(
        {'top: "ip"\n': 'top: "ip2"\n'}, "error", 'Did you mean "ip2"?', "bottom", "Read ip2"
    ),
    "bottom from a later layer": Mistake(
        inserted(layer("TanH", "b", "a"), layer("TanH", "pool", "b"), then="a"), "error", "comes later", 'name: "a"'
    ),
    "top used twice": Mistake(
        inserted(layer("TanH", "pool", "conv", name="tanh"), then="conv"), "error", 'already makes a blob "conv"',
        "TanH", "Call its top tanh",
    ),
    "loss without labels": Mistake({'  bottom: "label" top: "loss"': '  top: "loss"'}, "error", "needs 2 bottoms", ""),
    "scores and labels swapped": Mistake(
        {READS_SCORES + '  bottom: "label"': 'bottom: "label"\n  bottom: "ip"'}, "error", "swapped", '"label"',
        "Swap the bottoms",
    ),
    "repeated name": Mistake(
        {'name: "ip"': 'name: "conv"'}, "warning", "same name", "InnerProduct", "Set name to conv_2"
    ),
    "misspelt type": Mistake(
        {'"Pooling"': '"pooling"'}, "error", 'Did you mean "Pooling"?', "pooling", "Set type to Pooling",
    ),
    "fork's layer": Mistake(
        inserted(layer("Permute", "pool", "p", "permute_param { order: 0 }"), then="p"), "error",
        "Permute is a layer of the SSD fork", "Permute",
    ),
    "fork's name for a layer that Caffe has": Mistake(
        {'"Convolution"': '"DepthwiseConvolution"'}, "error", "Convolution does the same", "Depthwise",
        "Set type to Convolution",
    ),
    "fork's field": Mistake(
        {POOLING: f"{POOLING} torch_pooling: true"}, "error", "torch_pooling", "torch", "Remove torch_pooling",
    ),
}  # fmt: skip
SHAPES = {
    "sum of unequal shapes": Mistake(
        inserted(layer("Eltwise", "pool conv", "sum"), then="sum"), "error",
        '"pool" is 8 × 4 × 5 × 5 and "conv" is 8 × 4 × 10 × 10', "Eltwise",
    ),
    "pooling and convolution round differently": Mistake(
        {POOLING: "kernel_size: 3 stride: 2"}
        | inserted(convolution("conv", "c", STRIDED), layer("Concat", "pool c", "both"), then="both"),
        "error", '"pool" makes ceil((10 - 3) / 2) + 1 = 5, and "c" makes floor((10 - 3) / 2) + 1 = 4.', "Concat",
    ),
    "sum of unequal channels": Mistake(
        inserted(convolution("pool", "c", "num_output: 6 kernel_size: 1"), SUM, then="sum"),
        "error", '"c" is 8 × 6 × 5 × 5', "Eltwise", 'Give "c" 4 outputs',
    ),
    "branch without padding": Mistake(
        inserted(convolution("pool", "c", "num_output: 4 kernel_size: 3"), SUM, then="sum"),
        "error", '"c" makes (5 - 3) + 1 = 3.', "Eltwise", "Give c a pad of 1",
    ),
    "kernel larger than the input": Mistake(
        {"kernel_size: 3": "kernel_size: 13"}, "error", "kernel spans 13, but its input is only 12", "13",
        "Set kernel_size to 12",
    ),
    "pooling kernel larger than the input": Mistake(
        {POOLING: "kernel_size: 12"}, "error", "kernel is 12, but its input is only 10", "12", "Pool the whole image"
    ),
    "empty pooling window": Mistake(
        {POOLING: "kernel_size: 1 stride: 2"}, "error", "lies outside", "stride", "Set round_mode to FLOOR", leaves=1,
    ),
    "no kernel": Mistake({"kernel_size: 3": ""}, "error", "needs a kernel_size", "convolution_param"),
    "half a stride": Mistake(
        {"kernel_size: 3": "kernel_size: 3 stride_h: 2"}, "error", "together", "stride_h", "Set stride_w to 2",
    ),
    "groups that do not divide": Mistake({"num_output: 4": "num_output: 4 group: 3"}, "error", "3 groups", "group"),
    "reshape to another count": Mistake(
        inserted(layer("Reshape", "pool", "r", "reshape_param { shape { dim: [0, 99] } }"), then="r"), "error",
        "has 800 values, but 8 × 99 holds 792", "Reshape",
    ),
    "too few outputs": Mistake(
        {"num_output: 10": "num_output: 7"}, "error", "from 0 to 9, but the scores have 7 classes", '"label"',
        'Give "ip" 10 outputs',
    ),
    "shared weights of two shapes": Mistake(
        inserted(dense("pool", "a", 6, 'param { name: "w" }'), dense("a", "b", 6, 'param { name: "w" }'), then="b"),
        "error", '"w" is 6 × 6 here, but 6 × 100 in "a"', 'name: "b"',
    ),
    "too many params": Mistake(
        {'"Pooling"': '"Pooling" param { }'}, "error", "1 param block for 0", "param", "Remove the extra param",
    ),
}  # fmt: skip
LEARNING = {
    "no loss": Mistake({LOSS: ""}, "warning", "no loss", "", "Add a SoftmaxWithLoss"),
    "loss only in TEST": Mistake(
        {'top: "loss"': 'top: "loss" include { phase: TEST }'}, "warning", "leave it out of training", "",
        "Use loss in both phases",
    ),
    "no filler": Mistake(
        {'weight_filler { type: "msra" }': ""}, "warning", "start at zero", "convolution_param", "Use the xavier filler"
    ),
    "filler without a type": Mistake(
        {'type: "msra"': "std: 0.1"}, "warning", "start at zero", "std", "Use the gaussian filler",
    ),
    "misspelt filler": Mistake({'"xavier"': '"Xavier"'}, "error", 'no filler "Xavier"', "Xavier", "Set type to xavier"),
    "softmax twice": Mistake(
        {LOSS: layer("Softmax", "ip", "prob") + LOSS.replace('"ip"', '"prob"')}, "warning", "applies Softmax itself",
        'bottom: "prob"', "Set bottom to ip",
    ),
    "branch without a loss": Mistake(
        inserted(dense("pool", "a"), dense("a", "b")), "warning", "never learn", 'name: "b"'
    ),
    "another type's settings": Mistake(
        {"pooling_param": "convolution_param"}, "error", "belong in pooling_param", POOLING, "Move to pooling_param"
    ),
    "dropout of everything": Mistake(
        inserted(layer("Dropout", "pool", "pool", "dropout_param { dropout_ratio: 1 }", "drop")), "error", "below 1",
        "Dropout", "Set dropout_ratio to 0.5",
    ),
    "stored statistics that were never made": Mistake(
        inserted(layer("BatchNorm", "pool", "pool", "batch_norm_param { use_global_stats: true }", "bn"))
        | {"max_iter": "test_initialization: false max_iter"},
        "warning", "starts with none", "BatchNorm", "Remove use_global_stats",
    ),
}  # fmt: skip
PHASES = {
    "two data layers in one phase": Mistake(
        {"include { phase: TEST }": ""}, "error", "different phases", 'name: "test"', "Use this one for TEST only"
    ),
    "both data layers for TRAIN": Mistake(
        {"include { phase: TEST }": "include { phase: TRAIN }"}, "error", "different phases", 'name: "test"',
        "Use this one for TEST only",
    ),
    "phase instead of a rule": Mistake(
        {"include { phase: TEST}": "phase: TEST"}, "warning", "takes an include rule", "Accuracy",
        "Make it an include rule",
    ),
    "a layer in one phase only": Mistake(
        {'"Pooling"': '"Pooling" include { phase: TRAIN }'}, "error", "belongs only to TRAIN", READS_POOL,
        "Use pool in both phases",
    ),
    "include and exclude": Mistake(
        {"phase: TEST}": "phase: TEST} exclude { phase: TRAIN }"}, "error", "one kind", "Accuracy", "Remove exclude"
    ),
    "data of two sizes": Mistake({'source: "test"': 'source: "larger"'}, "error", "10 × 100, 10 in TRAIN", READS_POOL),
    "two scales": Mistake(
        {"0.50": "1"}, "warning", "scaled by 1, but training images by 0.5", "scale: 1", "Scale both alike",
    ),
    "one mean": Mistake(
        {"scale: 0.5 ": 'scale: 0.5 mean_file: "mean.binaryproto" '}, "warning", "only one of the two phases", "0.50",
        "Do as in training",
    ),
    "batch statistics in TEST": Mistake(
        inserted(layer("BatchNorm", "pool", "pool", "batch_norm_param { use_global_stats: false }", "bn"))
        | {"max_iter": "test_initialization: false max_iter"},
        "warning", "each batch's own statistics", "BatchNorm", "Remove use_global_stats",
    ),
}  # fmt: skip
NOT_IN_CAFFE = {
    "sum in place": Mistake(
        inserted(dense("pool", "a"), dense("pool", "b"), layer("Eltwise", "a b", "a", name="sum"), then="a"),
        "portability", "Eltwise needs a top of its own", "Eltwise", "Call its top sum",
    ),
    "in place on an output that a gradient needs": Mistake(
        inserted(layer("Sigmoid", "pool", "s"), layer("Dropout", "s", "s", name="drop"), then="s"), "portability",
        'spoils the gradient of "s"', "Dropout", "Call its top drop",
    ),
    "in place on a blob that was read": Mistake(
        inserted(layer("Silence", "pool", ""), layer("TanH", "pool", "pool", name="tanh")), "portability",
        '"silence" also reads', "TanH", "Call its top tanh",
    ),
    "newer layer": Mistake({'"ReLU"': '"Swish"'}, "portability", "no Swish layer", "Swish"),
    "round_mode": Mistake({POOLING: f"{POOLING} round_mode: FLOOR"}, "portability", "round_mode", "FLOOR", "Remove it"),
    "ceil_mode": Mistake(
        {POOLING: "kernel_size: 3 stride: 2 ceil_mode: false"}, "portability", "ceil_mode", "ceil_mode",
    ),
    "half a pad in pooling": Mistake(
        {POOLING: f"{POOLING} pad_h: 1"}, "portability", "pad_w", "pad_h", "Set pad_w to 0",
    ),
    "cuDNN": Mistake({POOLING: f"{POOLING} engine: CUDNN"}, "portability", "cuDNN", "CUDNN", "Remove engine"),
}  # fmt: skip
MISTAKES = WIRING | SHAPES | LEARNING | PHASES | NOT_IN_CAFFE


def test_the_net_without_a_mistake_has_no_problem(folder):
    assert problems_of(folder, *documents({})) == []


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(folder, name):
    assert_one_problem(folder, MISTAKES[name])


@pytest.mark.parametrize(
    "mistake",
    [
        Mistake(
            {"batch_size: 8": "batch_size: 200000"}, "warning", "smaller batches", "200000", "Set batch_size to 100000"
        ),
        Mistake({"batch_size: 8": "batch_size: 800000"}, "error", "only 1.0 GB", "800000", "Set batch_size to 100000"),
        Mistake({"num_output: 10": "num_output: 3000000"}, "error", "most parameters", "InnerProduct"),
    ],
)
def test_not_enough_memory(folder, monkeypatch, mistake):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**9))
    assert_one_problem(folder, mistake)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux holds a process to its cap")
def test_a_cap_on_the_process_counts_as_its_memory(tmp_path):
    (tmp_path / "net.prototxt").write_text(inputs(x=(1, 30000)) + dense("x", "y", 30000))
    command = [
        "bash",
        "-c",
        'ulimit -v 1953125; exec "$0" "$@"',
        sys.executable,
        ROOT / "main.py",
        "check",
        "net.prototxt",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "needs about 3.6 GB of memory, and there is only 2.0 GB" in done.stdout
