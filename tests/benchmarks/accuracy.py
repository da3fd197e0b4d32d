"""How well nets learn all of MNIST, through the commands: `python -m tests.benchmarks.accuracy [lenet] [digits]`.

It trains four nets to the end, which takes several minutes.
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.app.commands.running import blobwire, set_solver
from tests.conftest import CAFFE_BIN, SHARED

NET, SOLVER = "examples/mnist/lenet_train_test.prototxt", "examples/mnist/lenet_solver.prototxt"
SEEDS = (1, 2, 3)


def last_accuracy(log):
    return 100 * float(re.findall(r"accuracy = ([\d.]+)", log)[-1])


def show(what, found, target=""):
    print(f"{what:58} {found:6.2f}   {target}", flush=True)


def caffe(*arguments, cwd):
    command = [CAFFE_BIN / "caffe", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)


def compare_tests(whose, weights, folder):
    flags = "test", "-model", NET, "-weights", weights, "-iterations", 100
    ours, theirs = (last_accuracy(program(*flags, cwd=folder).stderr) for program in (blobwire, caffe))
    show(f"{whose} snapshot: {ours:.2f}% here, {theirs:.2f}% in Caffe, apart by", abs(ours - theirs), "at most 0.05")


def lenet(folder):
    """Caffe's own example. Its files name no seed, so each run adds one to a copy of the solver."""
    examples, mnist = folder / "examples/mnist", SHARED / "data/mnist"
    examples.mkdir(parents=True)
    shutil.copyfile(SHARED / "corpus/nets/bvlc_lenet_train_test.prototxt", folder / NET)
    solver = (SHARED / "corpus/solvers/bvlc_lenet_sgd_inv.prototxt").read_text()
    for part, prefix in (("train", "train"), ("test", "t10k")):
        files = mnist / f"{prefix}-images-idx3-ubyte.gz", mnist / f"{prefix}-labels-idx1-ubyte.gz"
        blobwire("convert_mnist_data", *files, examples / f"mnist_{part}_lmdb")
    found = []
    for seed in SEEDS:
        (folder / SOLVER).write_text(f"{solver}\nrandom_seed: {seed}\n")
        found.append(last_accuracy(blobwire("train", f"--solver={SOLVER}", cwd=folder).stderr))
        show(f"Caffe's LeNet example, seed {seed}, % right", found[-1])
    show("Caffe's LeNet example, mean", statistics.mean(found), "at least 98.9")
    compare_tests("Our", "examples/mnist/lenet_iter_10000.caffemodel", folder)
    (folder / SOLVER).write_text(solver.replace("max_iter: 10000", "max_iter: 100").replace(": GPU", ": CPU"))
    caffe("train", "-solver", SOLVER, cwd=folder)
    compare_tests("Caffe's", "examples/mnist/lenet_iter_100.caffemodel", folder)


def digits(folder):
    project, drawings = folder / "digits", SHARED / "data/pen-digits.jsonl"
    blobwire("new", project, "--template", "digits")
    blobwire("get_data", "mnist", project, "--from", SHARED / "data/mnist")
    set_solver(project, random_seed=SEEDS[0], test_interval=4000)
    show("The digits template on MNIST, % right", last_accuracy(blobwire("train", project).stderr), "at least 99.4")
    answers = blobwire("classify", "--model", project, "--json", drawings).stdout.splitlines()
    pairs = zip(answers, drawings.read_text().splitlines(), strict=True)
    right = statistics.mean(json.loads(ours)["label"] == json.loads(true)["label"] for ours, true in pairs)
    show("The digits template on digits written with a pen, % right", 100 * right, "at least 98.3")


def main(names=()):
    for measure in (digits, lenet):
        if not names or measure.__name__ in names:
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
