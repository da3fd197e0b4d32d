"""What Caffe's tutorials have their readers do, with the stock files and shell lines, in a folder laid out as Caffe's.

Blobs are in tests/engine/test_blob.py, a layer of one's own in tests/engine/custom, and pasting in tests/canvas.
"""

import gzip
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blobwire import resources
from blobwire.proto.binary import blob_to_array, read_weights
from tests.app.commands.running import COMMAND, blobwire, messages, replace_in
from tests.engine.layers.nets import convolution, dense, layer
from tests.engine.training import ACCURACY, LOSS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they use shell scripts")

LENET_SOLVER = """
net: "examples/mnist/lenet_train_test.prototxt"
test_iter: 10 test_interval: 100 display: 100 max_iter: 200 snapshot: 100
base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005 lr_policy: "inv" gamma: 0.0001 power: 0.75
snapshot_prefix: "examples/mnist/lenet" solver_mode: GPU random_seed: 1
"""
RATES = {
    "SGD": "base_lr: 0.01 momentum: 0.9",
    "Nesterov": "base_lr: 0.01 momentum: 0.9",
    "AdaGrad": "base_lr: 0.005",
    "RMSProp": "base_lr: 0.0005 rms_decay: 0.9",
    "AdaDelta": "base_lr: 1 momentum: 0.95 delta: 1e-6",
    "Adam": "base_lr: 0.001 momentum: 0.9",
}
CLASSIFY = """
import sys
import numpy as np
from PIL import Image
sys.path.insert(0, "python")
import caffe
caffe.set_device(0)
caffe.set_mode_gpu()
net = caffe.Net("examples/mnist/lenet.prototxt", "examples/mnist/lenet_iter_200.caffemodel", caffe.TEST)
for _ in sys.stdin:
    image = np.asarray(Image.open("digit.png").convert("L").resize((28, 28)), np.float64)
    net.blobs["data"].data[...] = (255 - image).reshape(1, 28, 28)
    net.forward()
    print("predicted class is:", net.blobs["ip2"].data[0].argmax(), flush=True)
"""


def shell(script, folder):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def last_accuracy(log):
    return float(re.findall(r"Test net output #0: accuracy = (\S+)", log)[-1])


@pytest.fixture(scope="module")
def root(tmp_path_factory, shared):
    folder = tmp_path_factory.mktemp("caffe")
    blobwire("alias_caffe", "--nomodule", cwd=folder)
    for name in ("data/mnist", "examples/mnist", "examples/myfile"):
        (folder / name).mkdir(parents=True)
    for file in (resources.FOLDER / "mnist").glob("*.gz"):
        (folder / "data/mnist" / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    shutil.copy(
        shared / "corpus/nets/bvlc_lenet_train_test.prototxt", folder / "examples/mnist/lenet_train_test.prototxt"
    )
    shutil.copy(shared / "corpus/nets/bvlc_lenet_deploy.prototxt", folder / "examples/mnist/lenet.prototxt")
    (folder / "examples/mnist/lenet_solver.prototxt").write_text(LENET_SOLVER)
    shell(
        """
        convert="build/examples/mnist/convert_mnist_data.bin --backend=lmdb"
        $convert data/mnist/train-images-idx3-ubyte data/mnist/train-labels-idx1-ubyte examples/mnist/mnist_train_lmdb
        $convert data/mnist/t10k-images-idx3-ubyte data/mnist/t10k-labels-idx1-ubyte examples/mnist/mnist_test_lmdb
        """,
        folder,
    )
    return folder


@pytest.fixture(scope="module")
def lenet_log(root):
    return shell("./build/tools/caffe train --solver=examples/mnist/lenet_solver.prototxt", root)


def test_lenet_trains_by_script_and_its_weights_score_the_same(root, lenet_log):
    assert last_accuracy(lenet_log) > 0.9 and messages(lenet_log)[-1] == "Optimization Done."
    files = "-model examples/mnist/lenet_train_test.prototxt -weights examples/mnist/lenet_iter_200.caffemodel"
    log = shell(f"./build/tools/caffe test {files} -iterations 10", root)
    assert float(re.search(r"\] accuracy = (\S+)", log)[1]) == pytest.approx(last_accuracy(lenet_log), abs=1e-5)


@pytest.mark.parametrize("kind", RATES)
def test_each_solver_can_be_picked_and_run_on_the_cpu(run, root, kind):
    text = re.sub("base_lr.*momentum: 0.9", RATES[kind], LENET_SOLVER).replace("GPU", f'CPU type: "{kind}"')
    (root / "other.prototxt").write_text(text.replace("200", "30").replace("100", "30").replace('lenet"', 'other"'))
    log = run("train", "--solver", root / "other.prototxt").err
    assert last_accuracy(log) > 0.6 and "GPU" not in log


def test_a_script_classifies_a_digit_each_time_that_its_file_changes(root, lenet_log):
    digits, labels = (gzip.decompress(file.read_bytes()) for file in sorted((resources.FOLDER / "mnist").glob("t10k*")))
    digits, labels = np.frombuffer(digits, np.uint8, offset=16).reshape(-1, 28, 28), labels[8:]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "python", "-c", CLASSIFY], cwd=root, text=True, **pipes) as script:
        for number in range(3):
            Image.fromarray(255 - digits[number]).resize((200, 200)).convert("RGB").save(root / "digit.png")
            print(file=script.stdin, flush=True)
            assert script.stdout.readline() == f"predicted class is: {labels[number]}\n"


@pytest.mark.slow
def test_alexnet_is_timed(root, shared):
    log = shell(f"build/tools/caffe time --model={shared}/corpus/nets/bvlc_alexnet_deploy.prototxt -iterations 1", root)
    assert re.search(r"conv5\tbackward: \S+ ms.*Average Forward-Backward: \S+ ms.*Benchmark ends", log, re.DOTALL)


def test_own_images_become_lists_databases_a_mean_and_a_model(root):
    """The five classes are labelled 3 to 7, and the pictures differ in size."""
    random = np.random.default_rng(0)
    for part, count in (("train", 8), ("test", 2)):
        (root / "data/re" / part).mkdir(parents=True)
        for label, number in ((label, number) for label in range(3, 8) for number in range(count)):
            colour = [200 * (label >> bit & 1) for bit in range(3)]
            pixels = random.integers(50, size=(*random.integers(30, 50, size=2), 3)) + colour
            Image.fromarray(pixels.astype(np.uint8)).save(root / "data/re" / part / f"{label}{number:02}.jpg")
    net, mine = "", "examples/myfile"
    for part in ("train", "test"):
        transform = f'crop_size: 20 mirror: {int(part == "train")} mean_file: "{mine}/mean.binaryproto" scale: 0.01'
        source = f'source: "{mine}/img_{part}_lmdb" batch_size: 10 backend: LMDB'
        settings = f"include {{ phase: {part.upper()} }} transform_param {{ {transform} }} data_param {{ {source} }}"
        net += layer("Data", "", "data label", settings)
    net += convolution("data", "conv") + layer("Pooling", "conv", "pool", "pooling_param { pool: AVE kernel_size: 20 }")
    (root / mine / "net.prototxt").write_text(net + dense("pool", "scores", 8) + ACCURACY + LOSS)
    (root / mine / "solver.prototxt").write_text(
        f'net: "{mine}/net.prototxt" test_iter: 1 test_interval: 100 max_iter: 100 random_seed: 1 '
        'base_lr: 0.05 momentum: 0.9 lr_policy: "step" gamma: 0.1 stepsize: 80'
    )
    script = """
        MY=examples/myfile
        for part in train test; do
          for i in 3 4 5 6 7; do
            find data/re/$part -name "$i*.jpg" | cut -d '/' -f3-4 | sed "s/$/ $i/" >> $MY/$part.txt
          done
          build/tools/convert_imageset --shuffle --resize_height=24 --resize_width=24 \\
            "$PWD/data/re/" $MY/$part.txt $MY/img_${part}_lmdb
        done
        build/tools/compute_image_mean $MY/img_train_lmdb $MY/mean.binaryproto
        build/tools/caffe train -solver $MY/solver.prototxt
        """
    assert last_accuracy(shell(script, root)) == 1
    assert (root / mine / "solver_iter_100.caffemodel").exists()


def test_a_published_model_is_fine_tuned_with_a_new_last_layer(run, root, shared):
    published = shared / "corpus/models/lenet_mnist/weights.caffemodel"
    net = Path(shutil.copy(root / "examples/mnist/lenet_train_test.prototxt", "tuned.prototxt"))
    replace_in(net, 'name: "ip2"', 'name: "ip2_new"')
    net.write_text(re.sub(r"lr_mult: \d", "lr_mult: 0", net.read_text(), count=6))
    Path("examples").symlink_to(root / "examples")
    Path("solver.prototxt").write_text(
        'net: "tuned.prototxt" base_lr: 0.01 momentum: 0.9 lr_policy: "fixed" max_iter: 30 random_seed: 1 '
        "test_iter: 5 test_interval: 30"
    )
    log = run("train", "-solver", "solver.prototxt", "-weights", published).err
    assert "Loaded: conv1, conv2, ip1. Left as they were: ip2_new." in messages(log)
    assert last_accuracy(log) > 0.9
    before, after = (
        next(blob_to_array(each.blobs[0]) for each in read_weights(path).layer if each.name == "conv2")
        for path in (published, "solver_iter_30.caffemodel")
    )
    np.testing.assert_array_equal(before, after)
