"""Training, snapshots and weights, against real Caffe."""

import re
import subprocess

import numpy as np
import pytest

from blobwire.engine import Net, Observer, Solver
from blobwire.proto.binary import blob_to_array, read_weights
from tests.engine.layers.nets import UNIFORM, assert_close, convolution, dense, layer
from tests.engine.test_solver import RATES
from tests.engine.training import ACCURACY, BODY, LOSS, SOLVERS, data, weights_of, write_net, write_solver

SHARING = 'param { name: "w" } param { name: "b" lr_mult: 2 }'
VARIED = (
    convolution("data", "frozen", settings="param { lr_mult: 0 } param { lr_mult: 0 }")
    + layer("BatchNorm", "frozen", "normal")
    + layer("Scale", "normal", "normal", "scale_param { bias_term: true }", "scale")
    + layer("PReLU", "normal", "bent", "prelu_param { channel_shared: true }")
    + dense("bent", "a", 3)
    + layer("Dropout", "a", "a", "dropout_param { dropout_ratio: 0.2 }", "dropout")
    + dense("a", "b", 3, SHARING)
    + dense("b", "scores", 3, SHARING)
    + LOSS
    + layer("EuclideanLoss", "a b", "penalty", "loss_weight: 0.01")
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_net(tmp_path)
    return tmp_path


def steps_in_caffe(path, count, state=None, snapshot=False):
    import caffe

    solver = caffe.get_solver(path)
    if state:
        solver.restore(state)
    losses = []
    for _ in range(count):
        solver.step(1)
        losses.append(float(solver.net.blobs["loss"].data))
    if snapshot:
        solver.snapshot()
    params = solver.net.params.items()
    return losses, {name: [(blob.data.copy(), blob.diff.copy()) for blob in blobs] for name, blobs in params}


def follow(oracle, path, count=20, state=None):
    """The seed gives both programs the same first weights."""
    expected, params = oracle.call(steps_in_caffe, str(path), count, state, folder=path.parent)
    with Solver(path) as solver:
        if state:
            solver.restore(state)
        losses = []
        for _ in range(count):
            solver.step()
            losses.append(float(solver.net.blobs["loss"].data))
    np.testing.assert_allclose(losses, expected, rtol=0, atol=1e-3)
    assert np.ptp(expected) > 0.01
    for name, pairs in params.items():
        for blob, (values, step) in zip(solver.net.params[name], pairs, strict=True):
            assert_close(blob.data, values, name, 1e-3)
            assert_close(blob.diff, step, f"the step of {name}", 1e-3)


@pytest.mark.parametrize("kind", SOLVERS)
@pytest.mark.parametrize(
    "more", ["weight_decay: 0.01", 'iter_size: 3 clip_gradients: 1.5 weight_decay: 0.003 regularization_type: "L1"']
)
def test_each_solver_follows_caffe(oracle, folder, kind, more):
    follow(oracle, write_solver(folder, more, kind))


@pytest.mark.parametrize("policy", RATES)
def test_each_policy_follows_caffe(oracle, folder, policy):
    follow(oracle, write_solver(folder, policy=f'lr_policy: "{policy}" {RATES[policy][0]}'))


@pytest.mark.parametrize("more", ["weight_decay: 0.01", "iter_size: 2 clip_gradients: 2"])
def test_frozen_shared_and_statistics_blobs_follow_caffe(oracle, folder, more):
    write_net(folder, VARIED, "mirror: true crop_size: 5")
    follow(oracle, write_solver(folder, more))


@pytest.mark.parametrize("norm", ["FAN_IN", "FAN_OUT", "AVERAGE"])
def test_one_seed_gives_caffes_xavier_weights_and_dropout_masks(oracle, folder, norm):
    write_net(folder, VARIED.replace(UNIFORM, f'{{ type: "xavier" variance_norm: {norm} }}'))
    follow(oracle, write_solver(folder), 4)


class Tests(Observer):
    __test__ = False

    def __init__(self):
        self.values = []

    def tested(self, iteration, net, outputs, loss):
        self.values += [(name, float(value)) for name, value in outputs.items()]


def test_several_test_nets_score_as_in_caffe(caffe_bin, folder):
    separate = data("test", "phase: TEST", batch=5) + BODY + LOSS
    (folder / "separate.prototxt").write_text(separate)
    sources = data("train", "phase: TRAIN") + data("train", 'phase: TEST stage: "seen"') + data("test", 'stage: "new"')
    write_net(folder, BODY + ACCURACY + LOSS, sources=sources)
    states = 'test_state { } test_state { stage: "seen" } test_state { stage: "new" }'
    path = write_solver(folder, f'test_net: "separate.prototxt" test_iter: [2, 3, 2] test_interval: 10 {states}')
    log = subprocess.run([caffe_bin / "caffe", "train", "-solver", path], capture_output=True, text=True, check=True)
    expected = re.findall(r"Test net output #\d: (\w+) = (\S+)", log.stderr)
    with Solver(path, observer=(seen := Tests())) as solver:
        solver.solve()
    assert len(expected) == 15
    assert seen.values == [(name, pytest.approx(float(value), abs=1e-3)) for name, value in expected]


@pytest.mark.parametrize("writer", ["caffe", "blobwire"])
@pytest.mark.parametrize(("form", "suffix"), [("BINARYPROTO", ""), ("HDF5", ".h5")])
@pytest.mark.parametrize("kind", ["SGD", "AdaDelta", "Adam"])
def test_either_program_resumes_the_snapshots_of_the_other(oracle, folder, writer, form, suffix, kind):
    write_net(folder, VARIED.replace("bias_term: true", "").replace(" 4 kernel_size", " 2 kernel_size"))
    policy = 'lr_policy: "multistep" gamma: 0.5 stepvalue: [2, 5, 8]'
    path, state = write_solver(folder, f"snapshot_format: {form}", kind, policy), f"run_iter_5.solverstate{suffix}"
    if writer == "caffe":
        oracle.call(steps_in_caffe, str(path), 5, None, True, folder=folder)
    else:
        with Solver(path) as solver:
            solver.step(5)
            solver.snapshot()
        (folder / f"{state}.resume").unlink()  # Caffe goes back to the first sample
    follow(oracle, path, 10, state)


def saved_by_caffe(path):
    import caffe

    net = caffe.Net(path, caffe.TRAIN)
    net.save("caffe.caffemodel")
    return {name: [blob.data.copy() for blob in blobs] for name, blobs in net.params.items()}


def contents(path):
    return [
        (each.name, each.type, each.phase, each.bottom[:], each.top[:], [blob_to_array(b).tolist() for b in each.blobs])
        for each in read_weights(path).layer
    ]


def test_a_caffemodel_holds_what_caffe_writes(oracle, folder):
    path = write_net(folder, VARIED + layer("Silence", "label", "", name="silence"))
    expected = oracle.call(saved_by_caffe, str(path), folder=folder)
    with Net(path, "TRAIN", weights="caffe.caffemodel") as net:
        net.save("ours.caffemodel")
    np.testing.assert_equal(weights_of(net), expected)
    assert contents("ours.caffemodel") == contents("caffe.caffemodel")
