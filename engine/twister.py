"""numpy's Mersenne Twister gives one word a call. This takes the same words from its state, a vector at a time."""

import ctypes
import functools
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numba import types, uint32
from numpy.typing import NDArray

from .backends.cpu.compiling import Kernel

_Words = Annotated[Any, types.CPointer(types.uint32)]
_SIZE, _SHIFT = 624, 397


def _draw(state: _Words, out: _Words, count: int) -> None:
    """The state is the key, and then the position in it."""

    def twisted(high: Any, low: Any, other: Any) -> Any:
        joined = uint32((high & 0x80000000) | (low & 0x7FFFFFFF))
        return uint32(other ^ (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF))

    done, position = 0, int(np.int64(state[_SIZE]))
    while done < count:
        if position == _SIZE:
            for i in range(_SIZE - _SHIFT):
                state[i] = twisted(state[i], state[i + 1], state[i + _SHIFT])
            for i in range(_SIZE - _SHIFT, _SIZE - 1):
                state[i] = twisted(state[i], state[i + 1], state[i + _SHIFT - _SIZE])
            state[_SIZE - 1] = twisted(state[_SIZE - 1], state[0], state[_SHIFT - 1])
            position = 0
        taken = min(_SIZE - position, count - done)
        for i in range(taken):
            word = state[position + i]
            word = uint32(word ^ (word >> 11))
            word = uint32(word ^ ((word << 7) & 0x9D2C5680))
            word = uint32(word ^ ((word << 15) & 0xEFC60000))
            out[done + i] = word ^ (word >> 18)
        done, position = done + taken, position + taken
    state[_SIZE] = position


@functools.cache
def _compiled() -> tuple[Kernel, Callable[[int, int, int], None]]:
    kernel = Kernel(_draw)
    return kernel, ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)(kernel.address)


def draw_words(bits: np.random.MT19937, count: int) -> NDArray[np.uint32]:
    words = np.empty(count, np.uint32)
    with bits.lock:
        _compiled()[1](bits.ctypes.state_address, words.ctypes.data, count)
    return words
