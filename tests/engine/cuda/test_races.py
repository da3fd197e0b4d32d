"""Blocks of 256 threads, as on a card, on a simulator that notices races."""

import numpy as np
import pytest

from blobwire.engine.backends.cuda.device import Call, Kernel, Limits, Pointer
from tests.engine.cuda.comparing import assert_alike, case_passes
from tests.engine.cuda.taking_turns import TakingTurns
from tests.engine.layers.cases import BEYOND_CAFFE, CASES

REVERSING = """
def reverse(values):
    shared = cuda.shared.array(4, float32)
    thread = cuda.threadIdx.x
    shared[thread] = values[thread]
    {}
    values[thread] = shared[3 - thread]
"""


@pytest.mark.slow
def test_every_layer(use_device):
    use_device(TakingTurns(Limits(side=16, processors=3)))
    for case in CASES + BEYOND_CAFFE:
        print(case)  # shown if it fails
        assert_alike(case_passes(case, "cuda"), case_passes(case, "cpu"))


def reversed_by(middle, blocks=1):
    device = TakingTurns()
    memory, kernel = device.allocate(4), Kernel("reverse", REVERSING.format(middle), ("Floats",), threads=4)
    memory.write(np.arange(4))
    device.run([Call(kernel, (blocks, 1), [Pointer(memory, 0, 4, 0)])])
    return memory.values.tolist()


def test_the_simulator_notices_faults():
    assert reversed_by("cuda.syncthreads()") == [3, 2, 1, 0]
    with pytest.raises(AssertionError, match="races"):
        reversed_by("cuda.syncthreads()", blocks=2)
    with pytest.raises(AssertionError, match="races"):
        reversed_by("cuda.syncthreads(); shared[thread] = 0")
    with pytest.raises(AssertionError, match="different barriers"):
        reversed_by("if thread == 3:\n        return\n    cuda.syncthreads()")
