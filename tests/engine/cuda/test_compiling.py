"""The simulator hides compile errors, so the kernels are also compiled, as they would be for a large card."""

import itertools
import re

import numpy as np
import pytest

from blobwire.engine import Solver
from blobwire.engine.backends.cuda import backend, compiling
from blobwire.engine.backends.cuda.device import Limits
from blobwire.engine.backends.cuda.kernels import product
from blobwire.engine.backends.cuda.simulator import Simulator
from blobwire.engine.program import Program, constant
from blobwire.engine.project import create_project
from tests.engine.cuda.comparing import case_passes
from tests.engine.layers.cases import BEYOND_CAFFE, CASES
from tests.engine.training import SOLVERS

CAPABILITIES = [(7, 5), (9, 0)]
KINDS = {"formula", "pad", "pool", "preprocess", "product", "reduce", "scatter", "take"}


class Collector(Simulator):
    """Notes the kernels, and runs none."""

    def __init__(self):
        super().__init__(Limits(side=16, processors=80))
        self.kernels = {}

    def run(self, calls):
        self.kernels.update(dict.fromkeys(each.kernel for each in calls))


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    """Those of every layer's cases, of LeNet under each solver, and of every tiling of a product."""
    collector, project = Collector(), create_project(tmp_path_factory.mktemp("kernels") / "lenet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "create", lambda: backend.CudaBackend(collector))
        for kind in SOLVERS:
            settings = project.read_solver().set("type", kind).set("test_iter", [1]).set("clip_gradients", 1).message
            settings.momentum *= "momentum" in SOLVERS[kind]
            with Solver(settings, folder=project.folder, device="cuda", inspectable=False) as solver:
                solver.step(1)
        for case in CASES + BEYOND_CAFFE:
            case_passes(case, "cuda")
        for shares in itertools.product(product.SHARES, product.SHARES):
            patch.setattr(product, "choose_tiling", lambda *_, shares=shares: product.Tiling(*shares, pieces=1))
            ops = Program()
            ops.matmul(*(constant(np.ones((4, 4))) for _ in range(3)))
            backend.create().plan(ops.operations, ()).run()
    assert {kernel.name for kernel in collector.kernels} == KINDS
    return list(collector.kernels)


def checked_ptx(kernel, capability):
    ptx = compiling.compile_ptx(kernel, capability)
    assert ".target sm_{}{}".format(*capability) in ptx
    assert ".f64" not in ptx, kernel.source  # many cards take 64 times as long over doubles
    assert ".local" not in ptx, kernel.source  # an array that did not become registers
    return ptx


@pytest.mark.parametrize(
    "capability", [(7, 5), *(pytest.param(each, marks=pytest.mark.slow) for each in ((9, 0), (12, 0)))], ids=str
)
def test_the_longest_kernel_of_each_kind_becomes_machine_code(kernels, capability):
    for kernel in {each.name: each for each in sorted(kernels, key=lambda each: len(each.source))}.values():
        assembled = compiling.assemble(checked_ptx(kernel, capability), capability)
        assert assembled.cubin.startswith(b"\x7fELF")
        assert re.search(r"\b0 bytes spill stores", assembled.report), assembled.report


@pytest.mark.slow
@pytest.mark.parametrize("capability", CAPABILITIES, ids=str)
def test_every_kernel_compiles(kernels, capability):
    for kernel in kernels:
        checked_ptx(kernel, capability)


def test_machine_code_is_kept_on_disk(kernels, tmp_path, monkeypatch):
    monkeypatch.setenv("BLOBWIRE_CACHE_DIR", str(tmp_path))
    kernel = min(kernels, key=lambda each: len(each.source))
    first = compiling.machine_code(kernel, (7, 5))
    assert compiling.machine_code(kernel, (9, 0)) != first
    monkeypatch.delattr(compiling, "compile_ptx")
    assert compiling.machine_code(kernel, (7, 5)) == first
