"""Each script in these tests runs unchanged in real pycaffe and in ours, and must give the same result."""

import numpy as np
import pytest

from blobwire.engine.log import log
from blobwire.engine.pycaffe.alias import install
from tests.engine.layers.nets import assert_close, convolution, dense, inputs, layer

DEPLOY = (
    "force_backward: true "
    + inputs(data=(4, 3, 6, 6))
    + convolution("data", "conv")
    + layer("ReLU", "conv", "conv", name="relu")
    + dense("conv", "ip", 5)
    + dense("conv", "side", 2)
    + layer("Softmax", "ip", "prob")
)


def assert_same(ours, theirs, where="result"):
    if isinstance(theirs, dict):
        assert sorted(ours) == sorted(theirs), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), where
        for position, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(theirs, np.ndarray | float | np.floating):
        assert_close(ours, theirs, where)
        assert not isinstance(theirs, np.ndarray) or ours.dtype == theirs.dtype, where
    else:
        assert ours == theirs, where


@pytest.fixture
def both(oracle, tmp_path, monkeypatch):
    install()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])  # pycaffe sets up the log for the whole process
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "deploy.prototxt").write_text(DEPLOY)

    def run(script, *arguments, compare=assert_same):
        theirs = oracle.call(script, *arguments, folder=tmp_path)
        compare(ours := script(*arguments), theirs)
        return ours

    return run
