"""Compiling the usual kernels ahead of need. Any other is compiled when a net first uses it."""

from __future__ import annotations

import hashlib
import importlib.metadata
import os
import platform
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..formula import add, multiply, rectify
from ..program import Program
from ..tensor import Tensor
from . import load_backend
from .cache import cache_root

# Layers of the usual kinds. Kernels do not depend on sizes, so these serve any others.
_SAMPLE = """
layer { name: "in" type: "Input" top: "x" top: "label"
  input_param { shape { dim: 8 dim: 1 dim: 28 dim: 28 } shape { dim: 8 } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "a" convolution_param { num_output: 20 kernel_size: 5 FILL } }
layer { name: "max" type: "Pooling" bottom: "a" top: "b" pooling_param { kernel_size: 3 stride: 2 } }
layer { name: "relu" type: "ReLU" bottom: "b" top: "b" }
layer { name: "mean" type: "Pooling" bottom: "b" top: "c" pooling_param { pool: AVE kernel_size: 3 stride: 2 } }
layer { name: "drop" type: "Dropout" bottom: "c" top: "c" }
layer { name: "ip" type: "InnerProduct" bottom: "c" top: "y" inner_product_param { num_output: 10 FILL } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }
layer { name: "accuracy" type: "Accuracy" bottom: "y" bottom: "label" top: "accuracy" include { phase: TEST } }
""".replace("FILL", 'weight_filler { type: "xavier" }')


def _marker() -> Path:
    """Found without importing numba, which takes a while."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    facts = [platform.node(), platform.python_version(), os.environ.get("BLOBWIRE_VECTOR_LANES")]
    facts += [importlib.metadata.version("numba"), *(f"{path} {path.stat().st_mtime_ns}" for path in sources)]
    return cache_root() / f"filled-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _small_steps() -> None:
    """What the planner puts around a product at some sizes and not at others."""
    ops, x, y = Program(), Tensor.new((2, 2)), Tensor.new((2, 2))
    ops.copy(y, x)
    ops.copy(y, x, accumulate=True)
    ops.map(y, add, y, x)
    ops.map(y, rectify, y)
    ops.reduce(x[0], multiply, y, y)
    load_backend("cpu").plan(ops.operations, {x.buffer}, fuse=False)


def _jobs() -> Iterator[Callable[[], object]]:
    from ...proto.messages import NetParameter, SolverParameter
    from ...proto.prototxt import parse
    from ..net import Net
    from ..recognition.deploy import deploy_net, prediction_layers
    from ..solver import Solver
    from .cpu.runner import crew
    from .cpu.winograd import all_kernels

    net = parse(_SAMPLE, NetParameter)
    settings = SolverParameter(net_param=net, base_lr=0.01, lr_policy="fixed", max_iter=2, solver_mode="CPU")
    yield crew
    yield lambda: Net(net).evaluate()
    yield lambda: Solver(settings).step(2)
    yield lambda: Net(deploy_net("", prediction_layers(net), (1, 1, 28, 28))).evaluate()
    yield _small_steps
    for kernel in all_kernels():
        yield partial(getattr, kernel, "address")


def is_warm() -> bool:
    return _marker().exists()


def warm_up(progress: Callable[[int, int], None] | None = None) -> None:
    """Returns at once if that was done before. `progress` gets the number of jobs done, and their total."""
    if (marker := _marker()).exists():
        return
    jobs = list(_jobs())
    for done, job in enumerate(jobs):
        if progress:
            progress(done, len(jobs))
        job()
    for outdated in marker.parent.glob("filled-*"):
        outdated.unlink(missing_ok=True)
    marker.touch()
