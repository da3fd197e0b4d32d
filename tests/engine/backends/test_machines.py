"""The kernels on other machines than this one: other vector widths and numbers of threads, and forked processes."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.benchmarks import nets
from tests.benchmarks.training import make_solver
from tests.engine.training import weights_of

HERE = Path(__file__).parent
SAMPLE = "7] or 2] or whole_range or same_steps"  # a fifth of the seeds


@pytest.mark.slow
@pytest.mark.parametrize(("lanes", "threads", "layer"), [(4, 1, "default"), (8, 3, "workqueue"), (16, 7, "default")])
def test_vector_widths_and_thread_counts(lanes, threads, layer):
    machine = {"BLOBWIRE_VECTOR_LANES": str(lanes), "NUMBA_NUM_THREADS": str(threads), "NUMBA_THREADING_LAYER": layer}
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "-k", SAMPLE]
    files = [HERE / "test_operations.py", HERE / "test_fusion.py"]
    finished = subprocess.run([*command, *files], env=os.environ | machine, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def trained(_=None):
    with make_solver(nets.stacks(8, 16, (24,))) as solver:
        solver.step(5)
        return weights_of(solver.net)


def test_several_threads_may_train_at_once():
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(list(pool.map(trained, range(3))), [trained()] * 3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_trains_like_its_parent():
    expected = trained()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(trained).get(timeout=300), expected)
