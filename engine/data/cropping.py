"""Random crops and mirrors of a batch in one pass. numpy needs several calls for each sample."""

import ctypes
import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import float32, types

from ..backends.cpu.compiling import Floats, Kernel

_Bytes = Annotated[Any, types.CPointer(types.uint8)]
_Places = Annotated[Any, types.CPointer(types.int32)]


def _crop(
    out: Floats, samples: _Bytes, mean: Floats, scale: Floats, crops: _Places,
    count: int, stride: int, channels: int, height: int, width: int, rows: int, columns: int,
) -> None:  # fmt: skip
    factor = scale[0]
    for item in range(count):
        for channel in range(channels):
            for row in range(rows):
                start = (channel * height + crops[3 * item] + row) * width + crops[3 * item + 1]
                source, target = item * stride + start, ((item * channels + channel) * rows + row) * columns
                if crops[3 * item + 2]:
                    for at in range(columns):
                        out[target + columns - 1 - at] = (float32(samples[source + at]) - mean[start + at]) * factor
                else:
                    for at in range(columns):
                        out[target + at] = (float32(samples[source + at]) - mean[start + at]) * factor


@functools.cache
def _compiled() -> tuple[Kernel, Callable[..., None]]:
    kernel = Kernel(_crop)
    return kernel, ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 7)(kernel.address)


def crop_bytes(out: np.ndarray, samples: np.ndarray, mean: np.ndarray, scale: np.ndarray, crops: np.ndarray) -> None:
    """Nothing is checked: `out`, `mean` and each sample must be contiguous, and the crops must fit."""
    addresses = (array.ctypes.data for array in (out, samples, mean, scale, crops))
    _compiled()[1](*addresses, len(samples), samples.strides[0], *samples.shape[1:], *out.shape[2:])
