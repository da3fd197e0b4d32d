"""A net in which we find nothing that Caffe lacks must give Caffe's numbers, and one that we flag must not."""

import itertools

import pytest

from blobwire.engine.problems import Severity
from tests.conformance.compare import compare, compare_training
from tests.conformance.oracle import CaffeFailed
from tests.engine.layers.cases import COMPUTING
from tests.engine.layers.nets import UNIFORM, analysed, convolution, inputs, layer
from tests.engine.layers.random_nets import altered_layer, arbitrary_layer

pytestmark = pytest.mark.caffe

STEPS = {
    "ReLU": "relu_param { negative_slope: 0.1 }",
    "ReLU ": "relu_param { negative_slope: -0.5 }",
    "Dropout": "",
    "Sigmoid": "",
    "TanH": "",
    "ELU": "",
    "Exp": "exp_param { scale: 0.1 }",
    "BNLL": "",
    "AbsVal": "",
    "PReLU": "",
    "Softmax": "",
    "BatchNorm": "",
    "Scale": f"scale_param {{ filler {UNIFORM} bias_term: true bias_filler {UNIFORM} }}",
    "Bias": f"bias_param {{ filler {UNIFORM} }}",
    "Power": "power_param { scale: -2 shift: 0.5 }",
    "Power ": "power_param { power: 2 scale: 0.3 }",
    "Power  ": "power_param { power: 3 scale: 0.1 shift: 1 }",
    "LRN": "",
    "MVN": "",
    "Flatten": "flatten_param { axis: 3 }",
    "Concat": "",
    "Reshape": "reshape_param { shape { dim: [0, 0, 0, -1] } }",
}


def chain(*steps):
    """Each step is a key of STEPS, and whether it works in place."""
    text, blob = inputs(x=(2, 2, 7, 7), target=(2, 4, 7, 7)) + convolution("x", "c"), "c"
    for number, (key, in_place) in enumerate(steps):
        top = blob if in_place else f"b{number}"
        text, blob = text + layer(key.strip(), blob, top, STEPS[key], f"step{number}"), top
    return text + layer("EuclideanLoss", f"{blob} target", "loss")


def is_flagged(text):
    return any(problem.severity is not Severity.WARNING for problem in analysed(text).problems)


def is_fit(text):
    return not is_flagged(text) and analysed(text).memory_bytes < 10**7


def trains_alike(oracle, text):
    try:
        compare_training(oracle, text)
    except (AssertionError, CaffeFailed):
        return False
    return True


@pytest.mark.parametrize("key", STEPS)
def test_in_place_use_is_flagged_exactly_where_caffe_goes_wrong(oracle, key):
    chains = [
        chain((key, True)),
        chain((key, False), ("Scale", True)),
        chain((key, False), ("Flatten", False), ("Scale", True)),
        chain((key, False), ("Bias", True), ("Flatten", False)),
        chain(("ReLU", True), (key, True)),
        chain(("ReLU", True), ("Dropout", True), (key, True)),
    ]
    assert [text for text in chains if is_flagged(text) == trains_alike(oracle, text)] == []


@pytest.mark.parametrize("kind", sorted(COMPUTING))
def test_any_settings_that_we_accept_give_caffes_outputs(oracle, kind):
    tried = (arbitrary_layer(kind, seed) for seed in range(300))
    for text, feed in itertools.islice((each for each in tried if is_fit(each[0])), 5):
        compare(oracle, text, feed, backward=False, fuse=(True,))


@pytest.mark.parametrize("kind", sorted(COMPUTING))
def test_any_one_setting_that_we_accept_gives_caffes_outputs(oracle, kind):
    tried = (altered_layer(kind, seed) for seed in range(20))
    for text, feed in itertools.islice((each for each in tried if is_fit(each[0])), 3):
        compare(oracle, text, feed, backward=False, fuse=(True,))
