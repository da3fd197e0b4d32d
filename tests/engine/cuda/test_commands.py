"""Choosing the GPU as users do. Without a card, numba's variable puts its simulator in the card's place."""

import shutil

import numpy as np
import pytest

from blobwire import resources
from blobwire.engine import Net
from blobwire.engine.backends.cuda.compiling import assemble
from blobwire.engine.custom import trust
from tests.app.commands.running import blobwire, messages
from tests.engine.cuda.comparing import assert_alike, trained
from tests.engine.layers.nets import dense, layer
from tests.engine.training import LOSS, data, weights_of, write_net, write_solver

MIX = resources.FOLDER / "templates/custom_layer/layers/convolution_mix.py"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
GAIN = """
from numba import cuda
from blobwire.engine import CustomLayer

@cuda.jit
def forward(y, x, gain):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = gain[0] * x[i]

@cuda.jit
def backward(dx, dgain, dy, x, y, gain):
    for i in range(x.size):
        dx[i] = gain[0] * dy[i]
        dgain[0] += dy[i] * (x[i] + x[i] - y[i] / gain[0])

class Gain(CustomLayer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[...] = 1.5

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.blobs[0].data * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = self.blobs[0].data * top[0].diff
        self.blobs[0].diff[...] += (top[0].diff * bottom[0].data).sum()

    def forward_gpu(self, bottom, top):
        forward[1, 32](top[0].data.ravel(), bottom[0].data.ravel(), self.gpu_blobs[0].data)
        print("forward_gpu")

    def backward_gpu(self, top, propagate_down, bottom):
        [x], [y], [gain] = bottom, top, self.gpu_blobs
        backward[1, 1](*(each.ravel() for each in (x.diff, gain.diff, y.diff, x.data, y.data, gain.data)))
        print("backward_gpu")
"""


@pytest.fixture
def with_gpu(gpu):
    return {"NUMBA_ENABLE_CUDASIM": "1"} if gpu.is_simulated else {}


@pytest.fixture
def solver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_net(tmp_path, dense("data", "scores", 3) + LOSS, sources=data("train", "phase: TRAIN", batch=2))
    return write_solver(tmp_path, max_iter=2)


@pytest.mark.slow
def test_training_with_layers_that_bring_their_own_kernels(solver, tmp_path, with_gpu):
    (tmp_path / "layers").mkdir()
    shutil.copy(MIX, tmp_path / "layers")
    (tmp_path / "layers/gain.py").write_text(GAIN)
    trust(tmp_path)
    body = dense("data", "a", 3) + dense("data", "b", 3)
    body += layer("ConvolutionMix", "a b", "mix", "convolution_mix_param { key_scale: 0.3 }")
    write_net(tmp_path, body + layer("Gain", "mix", "scores") + LOSS, sources=data("train", "phase: TRAIN", batch=2))
    done = blobwire("train", "-solver", solver, "-gpu", 0, **with_gpu)
    assert "Using GPU 0" in done.stderr and done.stdout.split() == ["forward_gpu", "backward_gpu"] * 2
    with Net("net.prototxt", "TRAIN", weights="run_iter_2.caffemodel") as net:
        ours = {f"{name}[{n}]": each for name, blobs in weights_of(net).items() for n, each in enumerate(blobs)}
    assert_alike(ours, {name: values for name, values in trained(solver, "cpu", 2).items() if name != "losses"})


@pytest.mark.parametrize("capability", [(7, 5), (9, 0)], ids=str)
def test_the_kernels_of_convolution_mix_compile(capability):
    from numba import cuda, float32

    names = {"__name__": "example"}
    exec(MIX.read_text(encoding="utf-8").partition("class ConvolutionMix")[0], names)
    for name, arrays in (("mix", 3), ("scaled", 2)):
        ptx, _ = cuda.compile_ptx(names[name].py_func, (*[float32[::1]] * arrays, float32), cc=capability)
        assert ".f64" not in ptx and assemble(ptx, capability).cubin


def test_device_query_describes_the_gpu(gpu, with_gpu):
    lines = [" ".join(line.split()) for line in messages(blobwire("device_query", "-gpu", "all", **with_gpu).stderr)]
    assert {"Device id: 0", f"Name: {gpu.name}"} <= set(lines)


@pytest.mark.slow
def test_without_a_gpu_the_flag_is_an_error_and_solver_mode_is_a_warning(solver, tmp_path):
    assert "There is no GPU to use. " in blobwire("train", "-solver", solver, "-gpu", "0,1", status=1, **NO_GPU).stderr
    log = blobwire("train", "-solver", write_solver(tmp_path, "solver_mode: GPU", max_iter=2), **NO_GPU).stderr
    assert "solver_mode is GPU, but training is on the CPU. " in log and "Optimization Done" in log


def test_pycaffe_follows_set_mode_gpu(solver, monkeypatch):
    from blobwire.engine import pycaffe as caffe

    monkeypatch.setattr(caffe.runtime, "start_log", lambda: None)
    weights = []
    try:
        for set_mode in (caffe.set_mode_gpu, caffe.set_mode_cpu):
            set_mode()
            trainer = caffe.get_solver(str(solver))
            trainer.step(2)
            blob = trainer.net.params["scores"][0]
            assert (blob.data_buffer.remote is not None) == (set_mode is caffe.set_mode_gpu)
            weights.append(blob.data)
    finally:
        caffe.set_mode_cpu()
    np.testing.assert_allclose(*weights, atol=1e-6)
