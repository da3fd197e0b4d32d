import sys

import numpy as np
import pytest

from blobwire.engine import pycaffe as caffe
from tests.engine.layers.nets import inputs, layer
from tests.engine.training import BODY, LOSS, write_net, write_solver

LAYERS = """
import caffe
import numpy as np

calls = []

class Batches(caffe.Layer):
    def setup(self, bottom, top):
        self.sizes, self.random = eval(self.param_str), np.random.RandomState(self.phase)
        calls.append(("setup", self.phase))
    def reshape(self, bottom, top):
        self.sizes.append(self.sizes.pop(0))
        top[0].reshape(self.sizes[0], 1, 6, 6)
        top[1].reshape(self.sizes[0])
        calls.append(("reshape", top[0].num))
    def forward(self, bottom, top):
        top[0].data[...] = self.random.rand(*top[0].shape)
        top[1].data[...] = self.random.randint(3, size=top[1].count)
        calls.append(("forward", self.phase))
    def backward(self, top, propagate_down, bottom):
        calls.append(("backward", self.phase))

class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.blobs[0].data[0] = 1.5
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].data.shape)
    def forward(self, bottom, top):
        top[0].data[...] = self.blobs[0].data * bottom[0].data
    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[0] += (top[0].diff * bottom[0].data).sum()
        bottom[0].diff[...] = self.blobs[0].data * top[0].diff

class Halve(caffe.Layer):
    def setup(self, bottom, top): pass
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top): bottom[0].data[...] /= 2
    def backward(self, top, propagate_down, bottom): top[0].diff[...] /= 2

class Loss(caffe.Layer):
    def setup(self, bottom, top): pass
    def reshape(self, bottom, top): top[0].reshape()
    def forward(self, bottom, top):
        self.error = bottom[0].data - np.eye(3)[bottom[1].data.astype(int)]
        top[0].data[...] = (self.error ** 2).mean()
    def backward(self, top, propagate_down, bottom):
        calls.append(list(propagate_down))
        bottom[0].diff[...] = top[0].diff * 2 * self.error / self.error.size

class Positive(caffe.Layer):
    def setup(self, bottom, top): top[0].reshape(1, 4)
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top):
        rows = bottom[0].data[bottom[0].data[:, 0] > 0]
        top[0].reshape(*rows.shape)
        top[0].data[...] = rows

class Targets(caffe.Layer):
    def setup(self, bottom, top): top[0].reshape(*bottom[0].shape)
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top):
        top[0].reshape(*bottom[0].shape)
        top[0].data[...] = bottom[0].data > 0

class Slots(caffe.Layer):
    def setup(self, bottom, top): top[0].reshape(2, 4)
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top): pass
"""


def python(name, bottoms, tops, more="", text=""):
    settings = f'python_param {{ module: "my_layers" layer: "{name}" param_str: "{text}" }} {more}'
    return layer("Python", bottoms, tops, settings, name.lower())


@pytest.fixture(autouse=True)
def _module(tmp_path):
    (tmp_path / "my_layers.py").write_text(LAYERS)
    yield
    sys.modules.pop("my_layers", None)


@pytest.mark.parametrize("own_layers", [False, True])
def test_training_with_python_layers(both, tmp_path, own_layers):
    def script():
        import my_layers

        solver, losses = caffe.get_solver("run.prototxt"), []
        for _ in range(6):
            solver.step(1)
            losses.append(float(solver.net.blobs["loss"].data))
        weights = {name: blobs[0].data.copy() for name, blobs in solver.net.params.items()}
        return losses, weights, my_layers.calls, solver.net.layers[0].sizes, solver.net.layers[0].type

    ending = python("Gain", "scores", "gained", "param { lr_mult: 3 }") + python("Halve", "gained", "gained")
    ending += python("Loss", "gained label", "loss", "loss_weight: 2")
    write_net(
        tmp_path, BODY + (ending if own_layers else LOSS), sources=python("Batches", "", "data label", "", "[4, 4, 2]")
    )
    write_solver(tmp_path, "iter_size: 2 test_iter: 1 test_interval: 4")
    both(script)


def test_python_layers_that_reshape_late_or_are_filled_by_the_script(both, tmp_path):
    def script():
        caffe.set_random_seed(1)
        net, seen = caffe.Net("late.prototxt", caffe.TEST), []
        for rows in (5, 9, 2):
            net.blobs["x"].reshape(rows, 4)
            net.blobs["x"].data[...] = np.random.RandomState(rows).randn(rows, 4) + 0.5
            seen.append(net.forward()["y"].copy())
        return seen

    text = python("Slots", "", "x") + python("Positive", "x", "kept") + layer("TanH", "kept", "y")
    (tmp_path / "late.prototxt").write_text(text)
    both(script)


def test_a_top_that_is_reshaped_late_may_meet_a_blob_of_its_new_shape(both, tmp_path):
    def script():
        net, seen = caffe.Net("targets.prototxt", caffe.TEST), []
        for rows in (5, 9, 2):
            net.blobs["x"].reshape(rows, 4)
            net.blobs["x"].data[...] = np.random.RandomState(rows).randn(rows, 4)
            seen.append({name: values.copy() for name, values in net.forward().items()})
        return seen

    text = inputs(x=(3, 4)) + layer("TanH", "x", "aside") + python("Targets", "x", "targets")
    text += layer("Eltwise", "x targets", "sum") + layer("Sigmoid", "aside", "aside", "", "squash")
    (tmp_path / "targets.prototxt").write_text(text)
    both(script)


def test_a_python_layers_parameters_are_saved_and_shared(both, tmp_path):
    def script():
        first, loaded, sharing = (caffe.Net("gain.prototxt", caffe.TRAIN) for _ in range(3))
        first.layers[1].blobs[0].data[0] = 4
        first.save("gain.caffemodel")
        loaded.copy_from("gain.caffemodel")
        sharing.share_with(first)
        first.params["gain"][0].data[0] = 5
        x = np.arange(6).reshape(2, 3)
        seen = [net.forward(x=x)["y"].copy() for net in (first, loaded, sharing)]
        return seen, sharing.backward(y=x)["x"].copy(), sharing.layers[1].blobs[0].data.copy()

    (tmp_path / "gain.prototxt").write_text("force_backward: true " + inputs(x=(2, 3)) + python("Gain", "x", "y"))
    both(script)
