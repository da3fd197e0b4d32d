"""Calls functions inside real Caffe's pycaffe. One process serves every call, so each costs milliseconds."""

import inspect
import os
import pickle
import subprocess
import tempfile
import textwrap
from pathlib import Path

import numpy as np


class CaffeFailed(Exception):
    """Caffe aborted or raised. The message is the end of its log."""


class _Pickler(pickle.Pickler):
    def reducer_override(self, value):
        # numpy 2's own pickles name modules that Caffe's numpy lacks.
        if isinstance(value, np.ndarray | np.generic):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


class Oracle:
    def __init__(self, caffe_bin, threads=1):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self._process = subprocess.Popen(
            [Path(caffe_bin) / "python", "-I", Path(__file__).with_name("in_caffe.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "GLOG_minloglevel": "2", "GLOG_logtostderr": "1", "OPENBLAS_NUM_THREADS": str(threads)},
        )

    def call(self, function, *arguments, folder=None):
        """Run `function` with `folder` as the working directory, and return its result.

        Only its source travels: it must be Python 3.6, and sees no globals but `caffe` and `np`. Arguments and
        results are plain values and arrays.
        """
        source = textwrap.dedent(inspect.getsource(function))
        _Pickler(self._process.stdin, 4).dump((function.__name__, source, arguments, str(folder or self.folder)))
        self._process.stdin.flush()
        answer, log = pickle.load(self._process.stdout)
        if answer is None:
            raise CaffeFailed(log[-3000:])
        return pickle.loads(answer)

    def close(self):
        self._process.communicate()
        self._scratch.cleanup()
