"""Layers that users write: declaring them, finding them, consent, and their gradient check."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from blobwire.engine import BlobwireError, CustomLayer, Net, Solver, load_layers, pycaffe
from blobwire.engine.custom import finding
from blobwire.engine.project import create_project
from tests.app.commands.conftest import run  # noqa: F401
from tests.app.commands.running import replace_in, set_solver
from tests.engine.layers.nets import inputs, layer, parse_net
from tests.engine.training import BODY, weights_of, write_net, write_solver

# ruff: noqa: F811

HEAD = 'from typing import Literal\nimport numpy as np\nfrom blobwire.engine import CustomLayer\nopen("ran", "w")\n'
SHIFT = '''
class Shift(CustomLayer):
    """Adds a number."""
    by: float = 1
    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data + self.by
    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff
'''
TRIM = """
class Trim(CustomLayer):
    def reshape(self, bottom, top): pass
    def forward(self, bottom, top): top[0].reshape(1, 2)
    def backward(self, top, propagate_down, bottom): pass
"""
LEARNING = """
class Gain(CustomLayer):
    def setup(self, bottom, top):
        self.blobs.add_blob(bottom[0].shape[1])
        self.blobs[0].data[...] = 1
    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data * self.blobs[0].data
    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += (top[0].diff * bottom[0].data).sum(0)
        bottom[0].diff[...] = top[0].diff * self.blobs[0].data

class Squares(CustomLayer):
    bottoms = ["scores", "label"]
    without_gradient = ["label"]
    is_loss = True
    def forward(self, bottom, top):
        self.error = bottom[0].data - np.eye(bottom[0].shape[1])[bottom[1].data.astype(int)]
        top[0].data[...] = (self.error**2).mean()
    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff * 2 * self.error / self.error.size
"""


def write_layers(source, folder=".", name="mine.py"):
    path = Path(folder, "layers", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(HEAD + source)
    return path


def write_model(kind="Shift", settings="", folder="."):
    (path := Path(folder, "net.prototxt")).write_text(inputs(x=(1, 2)) + layer(kind, "x", "y", settings))
    return path


def output(path):
    return Net(path).forward({"x": [[1, 2]]})["y"].tolist()


def test_the_example_trains_exactly_like_the_eltwise_that_it_equals(tmp_path):
    folder = create_project(tmp_path / "mix", "custom_layer").folder
    set_solver(folder, random_seed=1, test_initialization=False)
    with Solver(folder / "solver.prototxt") as custom:
        custom.step(1)
        first = custom.smoothed_loss
        custom.step(4)
        early = weights_of(custom.net)
        custom.step(55)
        assert custom.smoothed_loss < first / 3
    replace_in(folder / "net.prototxt", '"ConvolutionMix"', '"Eltwise"')
    replace_in(folder / "net.prototxt", "convolution_mix_param", "eltwise_param")
    replace_in(folder / "net.prototxt", "key_scale: 0.5", "coeff: [0.5, 0.5]")
    with Solver(folder / "solver.prototxt") as plain:
        plain.step(5)
    for name, blobs in weights_of(plain.net).items():
        np.testing.assert_allclose(early[name][0], blobs[0], atol=1e-5)


@pytest.mark.parametrize("kind", ["Shift", "Python"])
def test_code_runs_only_in_a_trusted_folder(run, kind):
    as_in_caffe = SHIFT.replace("CustomLayer", "caffe.Layer") + "    def reshape(self, _, top): top[0].reshape(1, 2)"
    write_layers(SHIFT if kind == "Shift" else "import caffe" + as_in_caffe)
    net = write_model(kind, 'python_param { module: "mine" layer: "Shift" }' * (kind == "Python"))
    blobs = json.loads(run("check", net, "--json").out)["blobs"]
    assert blobs.get("y") == ([1, 2] if kind == "Shift" else None)
    assert "blobwire trust" in run("time", "-model", net, status=1).err
    assert not Path("ran").exists()
    run("trust", ".")
    assert output(net) == [[2, 3]]
    run("trust", ".", "--remove")
    with pytest.raises(BlobwireError, match="blobwire trust"):
        Net(net)


def test_edits_take_effect_and_projects_keep_their_own_layers(run):
    run("trust", ".")
    for folder, default in (("a", "10"), ("b", "20"), ("a", "30")):
        write_layers(SHIFT.replace("= 1", f"= {default}"), folder)
        assert output(write_model(folder=folder)) == [[1 + int(default), 2 + int(default)]]


@pytest.mark.parametrize("target", ["their_layers", "their_layers:Shift"])
def test_an_installed_package_offers_layers_without_being_imported(run, tmp_path, target):
    (info := tmp_path / "packages/their_layers-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: their-layers\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[blobwire.layers]\nshift = {target}\n")
    (info.parent / "their_layers.py").write_text(HEAD + SHIFT)
    sys.path.append(str(info.parent))
    finding._installed.cache_clear()
    run("check", net := write_model(settings="shift_param { by: 0.5 }"))
    assert not Path("ran").exists()
    assert output(net) == [[1.5, 2.5]]
    del sys.modules["their_layers"]


def test_settings_have_their_types_and_net_spec_writes_them():
    class Echo(CustomLayer):
        rate: float
        count: int = 2
        is_on: bool = False
        word: str = ""
        mode: "Literal['MIN', 'MAX']" = "MIN"  # noqa: F821
        sizes: list[int] = [1]  # noqa: RUF012

        def forward(self, bottom, top):
            seen.append((self.rate, self.count, self.is_on, self.word, self.mode, self.sizes))

    seen, spec = [], pycaffe.NetSpec()
    spec.x = pycaffe.layers.Input(shape={"dim": [1]})
    spec.a = pycaffe.layers.Echo(spec.x, rate=0.1)
    spec.b = pycaffe.layers.Echo(spec.a, rate=3, count=5, is_on=True, word='a "b"', mode="MAX", sizes=[2, 3])
    Net(parse_net(str(spec.to_proto()))).forward()
    assert seen == [(0.1, 2, False, "", "MIN", [1]), (3, 5, True, 'a "b"', "MAX", [2, 3])]


def test_a_layer_with_parameters_and_a_loss_train_and_resume(tmp_path):
    assert load_layers(write_layers(LEARNING)) == ["Gain", "Squares"]
    write_net(tmp_path, BODY + layer("Gain", "scores", "gained") + layer("Squares", "gained label", "loss"))
    path = write_solver(tmp_path, "snapshot: 30", max_iter=60)
    with Solver(path) as unbroken, Solver(path) as resumed:
        unbroken.step(1)
        first = unbroken.smoothed_loss
        unbroken.solve()
        resumed.restore("run_iter_30.solverstate")
        resumed.solve()
    assert unbroken.smoothed_loss < first / 2 and (unbroken.net.params["gained"][0].data != 1).all()
    np.testing.assert_equal(weights_of(resumed.net), weights_of(unbroken.net))


@pytest.mark.parametrize(
    ("old", "new", "settings", "cause"),
    [
        ("", "", "shift_param { bye: 1 }", "bye"),
        ("", "", 'shift_param { by: "far" }', "by"),
        ("float = 1", "float", "", "It needs a by"),
        ("float = 1", "dict = {}", "", "must be a float, int"),
        ("float = 1", "float = np.pi", "", "default of by"),
        ("by: float = 1", 'bottoms = ["a", "b"]', "", "2 bottoms"),
        ("by: float = 1", 'bottoms = "a"', "", "list of names"),
        ("def backward", "define backward", "", "line 11 is not valid Python"),
    ],
)
def test_check_names_mistakes_without_running_the_file(run, old, new, settings, cause):
    write_layers(SHIFT.replace(old, new))
    assert cause in "".join(run("check", write_model(settings=settings), status=1))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("+ self.by", "+ self.bye", r'Layer "y": AttributeError.*bye.*mine\.py:10'),
        ("top[0].data[...] = bottom[0].data + self.by", "top[0].reshape(5)", "needs a reshape method"),
        ("class Shift", "import absent\nclass Shift", r"No module named 'absent'.*mine\.py:6"),
    ],
)
def test_a_mistake_at_run_time_gives_the_layer_and_the_line(run, old, new, cause):
    write_layers(SHIFT.replace(old, new))
    run("trust", ".")
    with pytest.raises(BlobwireError, match=cause):
        output(write_model())


def test_a_gradient_through_a_layer_that_resizes_its_blob_in_place_is_refused():
    load_layers(write_layers(TRIM))
    net = Net(parse_net("force_backward: true " + inputs(x=(3, 2)) + layer("TanH", "x", "y") + layer("Trim", "y", "y")))
    assert net.forward()["y"].shape == (1, 2)
    with pytest.raises(BlobwireError, match="gradient of 1 × 2 for a bottom of 3 × 2"):
        net.backward()


def test_a_built_in_type_cannot_be_replaced():
    with pytest.raises(BlobwireError, match="built-in type"):
        load_layers(write_layers(SHIFT.replace("Shift", "ReLU")))


def test_the_gradient_check_passes_the_example_and_finds_a_wrong_factor(run, tmp_path):
    file = create_project(tmp_path / "mix", "custom_layer").folder / "layers/convolution_mix.py"
    assert run("check_gradient", file, "--settings", "key_scale: 0.5").out.count("ConvolutionMix") == 2
    replace_in(file, "= self.key_scale * top[0].diff", "= top[0].diff")
    run("check_gradient", file, "--settings", "key_scale: 0.5", status=1)
    run("check_gradient", file, status=1)


def test_the_gradient_check_covers_parameters_and_losses(run):
    file = write_layers(LEARNING)
    assert len(run("check_gradient", file, "--type", "Gain", "--shape", "4x3").out.splitlines()) == 2
    run("check_gradient", file, "--type", "Squares", "--shape", "4x3", "--shape", "4")
    write_layers(LEARNING.replace(".sum(0)", ".mean(0)"))
    run("check_gradient", file, "--type", "Gain", "--shape", "4x3", status=1)
