"""Kernels are compiled once, and again only when their source changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import blobwire.engine

ROOT = Path(blobwire.engine.__file__).parent.parent

TRAIN_AND_COUNT = """
import sys
from numba.core import event
from blobwire.app.cli import main

with event.install_recorder("numba:run_pass") as compiling:
    assert main(["train", sys.argv[1]]) == 0
print("passes:", len(compiling.buffer))
"""
EXPONENTIAL = """
from blobwire.engine import Net

net = Net("net.prototxt")
print(net.forward({"x": [1]})["y"].item())
"""


def python(folder, *arguments, **variables):
    environment = os.environ | {"BLOBWIRE_CACHE_DIR": str(folder / "cache")} | variables
    finished = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def edit(path, *changes):
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


@pytest.mark.slow
def test_nothing_is_compiled_after_the_warm_up_whatever_the_sizes(tmp_path):
    python(tmp_path, "-c", "from blobwire.engine.backends.warm_up import warm_up; warm_up()")
    python(tmp_path, ROOT / "main.py", "new", "lenet")
    solver = tmp_path / "lenet/solver.prototxt"
    lines = [line for line in solver.read_text().splitlines() if not line.startswith("max_iter")]
    solver.write_text("\n".join([*lines, "max_iter: 3"]))
    assert python(tmp_path, "-c", TRAIN_AND_COUNT, "lenet").endswith("passes: 0\n")
    sizes = ("num_output: 20", "num_output: 37"), ("num_output: 500", "num_output: 91"), ("size: 5", "size: 3")
    edit(tmp_path / "lenet/net.prototxt", *sizes, ("batch_size: 64", "batch_size: 7"))
    assert python(tmp_path, "-c", TRAIN_AND_COUNT, "lenet").endswith("passes: 0\n")


@pytest.mark.slow
def test_an_edit_to_what_a_kernel_calls_takes_effect(tmp_path):
    for package in ("engine", "proto", "resources"):
        shutil.copytree(ROOT / package, tmp_path / "blobwire" / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "net.prototxt").write_text(
        'input: "x" input_shape { dim: 1 } layer { name: "exp" type: "Exp" bottom: "x" top: "y" }'
    )
    assert float(python(tmp_path, "-c", EXPONENTIAL)) == pytest.approx(2.718282)
    edit(tmp_path / "blobwire/engine/backends/cpu/arithmetic.py", ("return near_one *", "return 2 * near_one *"))
    assert float(python(tmp_path, "-c", EXPONENTIAL)) == pytest.approx(2 * 2.718282)
