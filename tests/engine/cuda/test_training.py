import collections
import time
from types import SimpleNamespace

import numpy as np
import pytest

from blobwire.engine import Solver
from blobwire.engine.backends.cuda.mirror import Mirror
from blobwire.engine.backends.cuda.simulator import Simulator
from blobwire.engine.custom import trust
from blobwire.engine.iteration import DivergedError
from blobwire.engine.project import create_project
from tests.engine.cuda.comparing import SHRUNKEN_LENET, assert_alike, trained
from tests.engine.layers.nets import assert_close, dense, layer
from tests.engine.training import ACCURACY, LOSS, SOLVERS, data, weights_of, write_net, write_solver

SMALL = dense("data", "hidden", 3) + layer("TanH", "hidden", "hidden", name="tanh") + dense("hidden", "scores", 3)
SOURCES = data("train", "phase: TRAIN", batch=3) + data("test", "phase: TEST", batch=3)
DOUBLING = """
import caffe

class Double(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = 2 * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = 2 * top[0].diff
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_net(tmp_path, SMALL + ACCURACY + LOSS, sources=SOURCES)
    return tmp_path


def assert_trains_alike(path, steps=3, **options):
    assert_alike(trained(path, "cuda", steps, **options), trained(path, "cpu", steps))


@pytest.mark.parametrize("fuse", [True, False])
def test_a_shrunken_lenet_follows_the_cpu(folder, fuse):
    write_net(folder, SHRUNKEN_LENET, sources=SOURCES)
    ours, expected = (trained(write_solver(folder), device, 3, fuse=fuse) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(ours["losses"], expected["losses"], rtol=0, atol=1e-3)
    assert_alike(ours, expected)


@pytest.mark.parametrize(
    "variables", [(), ("BLOBWIRE_CUDA_GRAPHS",), ("BLOBWIRE_CUDA_OVERLAP", "BLOBWIRE_CUDA_GRAPHS")]
)
def test_lenet_follows_the_cpu_for_100_steps(gpu, tmp_path, monkeypatch, variables):
    """At a tenth of the usual rate. At the usual one, rounding tips ReLUs and maxima, and the differences grow until
    even the CPU's fused and unfused plans are over 1e-3 apart.
    """
    if gpu.is_simulated:
        pytest.skip("it needs an NVIDIA card")
    for name in variables:
        monkeypatch.setenv(name, "1")
    project = create_project(tmp_path / "lenet")
    settings = (
        project.read_solver().set("random_seed", 1).set("base_lr", 0.001).set("test_initialization", False).message
    )
    ours, expected = (trained(settings, device, 100, folder=project.folder)["losses"] for device in ("cuda", "cpu"))
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", SOLVERS)
def test_each_solver(folder, kind):
    assert_trains_alike(write_solver(folder, "weight_decay: 0.01", kind))


def test_numbas_simulated_threads_share_memory_however_they_are_switched(folder, monkeypatch, use_device):
    def slow_empty(*arguments):
        time.sleep(0.002)
        return np.empty(*arguments)

    use_device(Simulator())
    monkeypatch.setattr("numba.cuda.simulator.kernelapi.np", SimpleNamespace(**vars(np) | {"empty": slow_empty}))
    assert_trains_alike(write_solver(folder), steps=1)


def test_clipping_accumulation_and_a_changing_rate(folder):
    more = 'clip_gradients: 0.1 iter_size: 2 regularization_type: "L1" weight_decay: 0.01'
    assert_trains_alike(write_solver(folder, more, policy='lr_policy: "exp" gamma: 0.5'))


def test_dropout_and_batch_statistics(folder):
    body = dense("data", "hidden", 3) + layer("Dropout", "hidden", "hidden", name="drop")
    body += layer("BatchNorm", "hidden", "norm") + dense("norm", "scores", 3)
    write_net(folder, body + LOSS, sources=SOURCES)
    assert_trains_alike(write_solver(folder))


def test_tests_see_the_trained_weights(folder):
    results = []
    for device in ("cuda", "cpu"):
        with Solver(write_solver(folder, "test_iter: 2 test_interval: 100"), device=device) as solver:
            solver.step(2)
            results.append(solver.test())
    assert_alike(*results)


def test_a_python_layer_runs_on_the_host(folder):
    (folder / "doubling_on_host.py").write_text(DOUBLING)
    trust(folder)
    python = layer("Python", "hidden", "scores", 'python_param { module: "doubling_on_host" layer: "Double" }')
    write_net(folder, dense("data", "hidden", 3) + python + LOSS, sources=SOURCES)
    assert_trains_alike(write_solver(folder))


@pytest.mark.parametrize("devices", [("cuda", "cpu"), ("cpu", "cuda")])
def test_snapshots_move_between_devices(folder, devices):
    path = write_solver(folder, kind="Adam")
    with Solver(path, device=devices[0]) as first, Solver(path, device=devices[1]) as second:
        first.step(2)
        second.restore(first.snapshot().state)
        second.step(2)
        assert_close(weights_of(second.net)["hidden"][0], trained(path, "cpu", 4)["hidden[0]"])


def test_only_the_batch_the_rate_and_the_loss_cross(folder, monkeypatch):
    crossed = collections.Counter()
    with Solver(write_solver(folder), device="cuda", inspectable=False) as solver:
        solver.step(1)
        memory = type(solver.net.learnables[0].blob.data_buffer.remote.memory)
        for name, copy in [(name, getattr(memory, name)) for name in ("write", "send", "read", "receive")]:

            def counting(self, values, name=name, copy=copy):
                crossed[name] += values.nbytes
                copy(self, values)

            monkeypatch.setattr(memory, name, counting)
        solver.step(1)
    assert crossed == {"send": 3 * 36 + 3 * 4, "write": 4, "receive": 4}  # pixels as bytes, and labels


def test_divergence_is_explained_and_leaves_the_weights(folder):
    with Solver(write_solver(folder), device="cuda") as solver:
        solver.step(1)
        solver.net.params["scores"][1].data_buffer.write(np.nan)
        before = weights_of(solver.net)
        with pytest.raises(DivergedError, match='weights of layer "scores"'):
            solver.step(1)
        np.testing.assert_equal(weights_of(solver.net), before)


def test_solver_mode_chooses_the_device(folder):
    for mode, device in (("solver_mode: GPU", "cuda:0"), ("solver_mode: CPU", "cpu"), ("", "cpu")):
        with Solver(write_solver(folder, mode)) as solver:
            solver.step(1)
            is_on_gpu = isinstance(solver.net.learnables[0].blob.data_buffer.remote, Mirror)
            assert (solver.device, is_on_gpu) == (device, device != "cpu")
