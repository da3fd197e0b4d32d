"""Every layer type in ONNX Runtime, on the cases with which the engine is held to real Caffe."""

import numpy as np
import onnx
import pytest

from blobwire.engine import Net
from blobwire.engine.export import export_model
from blobwire.engine.export.onnx_layers import WRITERS
from blobwire.engine.layer import Family
from blobwire.engine.layers import layer_types
from tests.engine.export.conftest import run_onnx, session_of
from tests.engine.layers.cases import BEYOND_CAFFE, CASES, FLAGS, RECURRENT
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer, parse_net

EXPORTED = [case for case in CASES + BEYOND_CAFFE if case.kind in WRITERS and case.tops and case.feed]


def assert_like_engine(report, text, feed):
    feed = {name: np.asarray(values, np.float32) for name, values in feed.items()}
    found = run_onnx(report.path, feed)
    with Net(parse_net(text), weights=report.path.with_suffix(".caffemodel")) as net:
        expected = net.forward(feed)
    assert found.keys() == expected.keys()
    for name, values in found.items():
        assert_close(values, expected[name], name)


def test_every_built_in_layer_of_a_deploy_net_is_covered():
    others = (Family.DATA, Family.LOSS, Family.CUSTOM)
    assert {name for name, kind in layer_types().items() if kind.family not in others} <= WRITERS.keys()
    assert WRITERS.keys() - {case.kind for case in EXPORTED} == {"DummyData", "Parameter", "Silence"}


@pytest.mark.parametrize("case", EXPORTED, ids=str)
def test_layer(case, export):
    report = export(case.text)
    onnx.checker.check_model(report.path, full_check=True)
    assert_like_engine(report, case.text, case.feed)


@pytest.mark.parametrize("method", ["MAX", "AVE"])
def test_pooling_rounds_as_caffe_does_at_every_size(method, export):
    windows = [(3, 2, 0), (2, 2, 1), (3, 2, 1), (4, 3, 2), (3, 3, 1)]
    text = inputs(x=(1, 2, 8, 8)) + "".join(
        layer("Pooling", "x", f"y{n}", f"pooling_param {{ pool: {method} kernel_size: {k} stride: {s} pad: {p} }}")
        for n, (k, s, p) in enumerate(windows)
    )
    report = export(text)
    for height in range(3, 9):
        assert_like_engine(report, text, {"x": np.random.default_rng(height).normal(size=(2, 2, height, height + 1))})


@pytest.mark.parametrize(
    ("last", "dims"),
    [
        (layer("Softmax", "c", "y"), ["batch", 3, "height", "width"]),
        (layer("Reshape", "c", "y", "reshape_param { shape { dim: [0, 2, -1, 0] } }"), ["batch", 3, "height", "width"]),
        (dense("c", "y"), ["batch", 3, 6, 6]),
        (layer("Slice", "c", "y z", "slice_param { axis: 0 slice_point: 1 }"), [2, 3, 6, 6]),
        (layer("Reshape", "c", "y", "reshape_param { shape { dim: [2, 144] } }"), [2, 3, 6, 6]),
    ],
)
def test_sizes_stay_open_where_the_layers_allow(last, dims, export):
    text = inputs(x=(2, 3, 6, 6)) + convolution("x", "c") + last
    report = export(text)
    assert session_of(report.path).get_inputs()[0].shape == dims
    shape = [size if isinstance(size, int) else 5 + axis for axis, size in enumerate(dims)]
    assert_like_engine(report, text, {"x": np.random.default_rng(0).normal(size=shape)})


def test_a_recurrent_net_takes_sequences_of_any_length_and_says_that_it_forgets(export):
    text = inputs(x=(2, 3, 2), flags=(2, 3)) + layer("LSTM", "x flags", "y", f"recurrent_param {{ {RECURRENT} }}")
    report = export(text)
    assert "expose_hidden" in str(report)
    assert_like_engine(report, text, {"x": np.random.default_rng(0).normal(size=(4, 3, 2)), "flags": FLAGS})


def test_constants_silence_and_blobs_that_change_in_place(export):
    text = (
        inputs(x=(2, 3))
        + layer("DummyData", "", "k", "dummy_data_param { shape { dim: 3 } data_filler { value: 2 } }")
        + layer("Scale", "x k", "x", name="double")
        + layer("Parameter", "", "zeros", "parameter_param { shape { dim: 3 } }")
        + layer("Bias", "x zeros", "x", name="add")
        + layer("Slice", "x", "a b c")
        + layer("Silence", "c", "")
        + layer("ReLU", "a", "a", name="relu")
        + layer("Dropout", "b", "d")
    )
    found = run_onnx(export(text).path, {"x": np.float32([[1, 2, 3], [-4, -5, -6]])})
    assert {name: values.tolist() for name, values in found.items()} == {"a": [[2], [0]], "d": [[4], [-10]]}


def test_batch_norm_uses_its_stored_sums(tmp_path):
    definition = parse_net(inputs(x=(1, 2)) + layer("BatchNorm", "x", "y", "batch_norm_param { eps: 0 }"))
    with Net(definition) as net:
        for blob, values in zip(net.params["y"], ([2, -4], [8, 18], [2]), strict=True):
            blob.data[...] = values
        net.save(tmp_path / "w")
    export_model(definition, tmp_path / "w", tmp_path / "n.onnx", "onnx")
    assert_close(run_onnx(tmp_path / "n.onnx", {"x": np.float32([[5, 7]])})["y"], [[2, 3]])
