"""Scripts in a process of their own, through `blobwire python` and through the opt-in alias."""

import functools
import http.server
import os
import subprocess
import sys
import sysconfig
import threading
import venv

import numpy as np
import pytest
from PIL import Image

from blobwire.engine import pycaffe as caffe
from blobwire.engine.log import log
from tests.app.commands.running import blobwire
from tests.conftest import ROOT
from tests.engine.layers.nets import dense, inputs, layer
from tests.engine.training import write_net, write_solver


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])  # pycaffe sets up the log for the whole process
    monkeypatch.setattr(log, "propagate", True)
    write_net(tmp_path)
    write_solver(tmp_path, "test_iter: 1 test_interval: 5")
    (tmp_path / "deploy.prototxt").write_text(inputs(x=(2, 3)) + dense("x", "y"))
    return tmp_path


def test_a_script_gets_our_caffe_wherever_it_looks(folder):
    (folder / "python/caffe").mkdir(parents=True)
    (folder / "python/caffe/__init__.py").write_text("from ._caffe import Net")  # a checkout that was never built
    (folder / "script.py").write_text("""
import os, subprocess, sys
os.environ["GLOG_minloglevel"] = "2"
sys.path.insert(0, "python")
import caffe.draw, caffe.proto.caffe_pb2
from caffe import *
from caffe._caffe import Blob, RawBlobVec
from caffe.io import Transformer
from caffe.proto.caffe_pb2 import TEST, Datum
set_device(0)
set_mode_cpu()
assert type(Net("deploy.prototxt", TEST).params["y"]) is caffe._caffe.BlobVec
print(Net("deploy.prototxt", TEST).forward()["y"].shape, sys.argv[1:], __name__, "PySide6" in sys.modules, flush=True)
sys.exit(3 + subprocess.call([sys.executable, "-c", "import caffe; caffe.Net"]))
""")
    done = blobwire("python", "script.py", "--help", "train", status=3)
    assert (done.stdout, done.stderr) == ("(2, 4) ['--help', 'train'] __main__ False\n", "")


def test_a_script_may_open_the_databases_that_its_nets_read(folder):
    script = """
import caffe, lmdb, pathlib
before = lmdb.open("train")
solver = caffe.get_solver("run.prototxt")
solver.step(20)
print(before.stat()["entries"], lmdb.open("test").stat()["entries"], solver.net.blobs["loss"].data)
pathlib.Path("cut").mkdir()
pathlib.Path("cut/data.mdb").write_bytes(b"no database")
pathlib.Path("cut.prototxt").write_text(open("net.prototxt").read().replace('"train"', '"cut"'))
try:
    caffe.Net("cut.prototxt", caffe.TRAIN)
except RuntimeError as error:
    print(error)
"""
    (solver := caffe.get_solver("run.prototxt")).step(20)
    counts, refusal = blobwire("python", "-c", script).stdout.splitlines()
    assert counts == f"50 24 {solver.net.blobs['loss'].data!s}"
    assert "cut short or damaged" in refusal


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_nets_run_in_threads_and_in_forked_processes(folder):
    script = """
import caffe, multiprocessing, threading
from concurrent.futures import ThreadPoolExecutor

def train(_):
    solver = caffe.get_solver("run.prototxt")
    solver.step(10)
    return float(solver.net.blobs["loss"].data)

def predict(net):
    return {float(net.forward()["y"].sum()) for _ in range(300)}

losses = [train(0)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    losses += pool.map(train, range(2))
nets = [caffe.Net("deploy.prototxt", caffe.TEST) for _ in range(3)]
print(len(set(losses)), list(ThreadPoolExecutor(3).map(predict, nets)) == list(map(predict, nets)))
"""
    assert blobwire("python", "-c", script, NUMBA_NUM_THREADS="2").stdout == "1 True\n"


@pytest.mark.parametrize(
    ("arguments", "kind", "cause"),
    [
        (("absent.prototxt", caffe.TEST), RuntimeError, "absent.prototxt"),
        (("deploy.prototxt", "absent.caffemodel", caffe.TEST), RuntimeError, "absent.caffemodel"),
        (("deploy.prototxt", "a.caffemodel"), TypeError, "needs a phase"),
        (("a.caffemodel", "deploy.prototxt", caffe.TEST), RuntimeError, "a.caffemodel is a weights file"),
        (("deploy.prototxt", "deploy.prototxt", caffe.TEST), RuntimeError, "deploy.prototxt.*(text|prototxt)"),
        (("run.prototxt", caffe.TEST), RuntimeError, "solver"),
    ],
)
def test_a_wrong_call_raises_and_says_why(folder, arguments, kind, cause):
    caffe.Net("deploy.prototxt", caffe.TEST).save("a.caffemodel")
    with pytest.raises(kind, match=cause):
        caffe.Net(*arguments)


def test_weights_given_to_the_training_net_reach_the_test_nets(folder):
    caffe.set_random_seed(1)
    (other := caffe.Net("net.prototxt", caffe.TEST)).save("a.caffemodel")
    solver = caffe.get_solver("run.prototxt")
    solver.net.copy_from("a.caffemodel")
    assert solver.test_nets[0].forward()["loss"] == other.forward()["loss"]


def test_a_solver_needs_no_lr_policy_until_it_steps(folder):
    solver = caffe.get_solver(write_solver(folder, policy=""))
    assert solver.net.forward()["loss"] > 0
    with pytest.raises(RuntimeError, match="no lr_policy"):
        solver.step(1)
    solver.param.lr_policy = "fixed"
    solver.step(1)
    assert solver.iter == 1


def test_an_update_by_hand_equals_a_step(folder):
    stepped, by_hand = caffe.get_solver("run.prototxt"), caffe.get_solver("run.prototxt")
    for solver in (stepped, by_hand):
        solver.param.base_lr = 0.125
    for _ in range(3):
        stepped.step(1)
        by_hand.net.clear_param_diffs()
        by_hand.net.forward()
        by_hand.net.backward()
        by_hand.apply_update()
    assert (by_hand.iter, by_hand.lr) == (3, 0.125)
    np.testing.assert_allclose(by_hand.net.params["conv"][0].data, stepped.net.params["conv"][0].data, atol=1e-6)


def test_a_python_layers_exception_reaches_the_script(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    (folder / "raising.py").write_text(
        "import caffe\nclass Raise(caffe.Layer):\n    def setup(self, bottom, top): raise KeyError(self.param_str)"
    )
    settings = 'python_param { module: "raising" layer: "Raise" param_str: "mine" }'
    (folder / "raise.prototxt").write_text(layer("Python", "", "x", settings))
    with pytest.raises(KeyError, match="mine"):
        caffe.Net("raise.prototxt", caffe.TEST)


def test_an_image_loads_from_a_url(folder, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Image.new("RGB", (3, 2), (255, 0, 51)).save("a.png")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        image = caffe.io.load_image(f"http://127.0.0.1:{server.server_port}/a.png")
    np.testing.assert_allclose(image, np.tile([1, 0, 0.2], (2, 3, 1)), atol=1e-7)


def test_a_net_is_drawn(folder):
    spec = caffe.NetSpec()
    spec.pixels = caffe.layers.Input(shape={"dim": [1, 8]})
    spec.scores = caffe.layers.InnerProduct(spec.pixels, num_output=3)
    caffe.draw.draw_net_to_file(spec.to_proto(), "net.svg", "TB")
    assert ">scores<" in (folder / "net.svg").read_text()


@pytest.fixture
def python(tmp_path):
    """A Python of its own that has our dependencies."""
    venv.create(tmp_path / "environment", symlinks=True)
    (packages,) = (tmp_path / "environment").glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(sysconfig.get_path("purelib"))

    def run(*arguments):
        command = [tmp_path / "environment/bin/python", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    run.packages = packages
    return run


@pytest.mark.skipif(sys.platform == "win32", reason="the launchers are shell scripts")
def test_the_alias_is_opt_in_and_can_be_removed(folder, python):
    script = "import caffe; from caffe.proto import caffe_pb2; print(caffe.Net('deploy.prototxt', 1).outputs)"
    assert "No module named 'caffe'" in python("-c", script).stderr
    assert python(ROOT / "main.py", "alias_caffe").returncode == 0
    assert python("-c", script).stdout == "['y']\n"
    subprocess.run(["./build/tools/caffe", "train", "--solver=run.prototxt"], check=True, capture_output=True)
    assert (folder / "run_iter_20.caffemodel").exists()
    assert python(ROOT / "main.py", "alias_caffe", "--remove").returncode == 0
    assert not (python.packages / "caffe.py").exists()
    assert not [path for path in (folder / "build").rglob("*") if path.is_file()]


@pytest.mark.skipif(sys.platform == "win32", reason="the launchers are shell scripts")
@pytest.mark.parametrize("place", ["module", "program"])
def test_a_real_caffe_is_never_overwritten(folder, python, place):
    real = python.packages / "caffe/__init__.py" if place == "module" else folder / "build/tools/convert_imageset"
    real.parent.mkdir(parents=True)
    real.write_text("# real")
    done = python(ROOT / "main.py", "alias_caffe")
    assert done.returncode == 1 and real.name in done.stderr
    assert not (python.packages / "caffe.py").exists() and not (folder / "build/tools/caffe").exists()
    python(ROOT / "main.py", "alias_caffe", "--remove")
    assert real.read_text() == "# real"
