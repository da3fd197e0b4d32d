"""The refusals of the limits benchmark, untimed."""

import pytest

from blobwire.engine import memory_limit
from tests.benchmarks.limits import CAP, REFUSALS

# Others have tests of their own.
NAMES = [
    "10 spatial axes",
    "memory, HDF5 weights",
    "memory, HDF5 data",
    "weights, 2 GB",
    "picture, 512 MB",
    "stored side, 4096",
    "image list, 1 GB",
    "CSV, 1 GB",
    "IDX, 1 GB",
    "custom layer, 1 MB",
]


@pytest.mark.parametrize("name", NAMES)
def test_input_past_a_limit_is_refused(run, monkeypatch, name):
    monkeypatch.setattr(memory_limit, "_cap", lambda: CAP)
    cause, command = REFUSALS[name]
    assert cause in run(*command(), status=1).err


def test_a_matrix_that_is_too_large_is_left_out_with_a_message(run, tmp_path):
    cause, command = REFUSALS["matrix, 2,000 classes"]
    assert cause in run(*command()).err
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == ["classes.csv", "mistakes.csv"]
