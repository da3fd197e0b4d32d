"""Compiling kernels on first use, and keeping them on disk."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numba
from numba import types

from ..cache import cache_root
from .machine import LANES

# Kernels take only whole numbers and addresses, so that the runner can call any of them in one way.
Floats = Annotated[Any, types.CPointer(types.float32)]
Integers = Annotated[Any, types.CPointer(types.int64)]

PASSED = 27  # arguments in every call; a kernel that takes fewer ignores the rest, as C's conventions allow

_lock = threading.RLock()


@functools.cache
def cache_folder() -> Path:
    """Named after the sources, because numba does not notice an edit to a kernel's helpers."""
    here, digest = Path(__file__).parent, hashlib.sha256(f"{LANES} {numba.__version__}".encode())
    for source in [here.parent.parent / "formula.py", *sorted(here.rglob("*.py"))]:
        digest.update(source.read_bytes())
    return cache_root() / digest.hexdigest()[:16]


@contextlib.contextmanager
def own_cache() -> Iterator[None]:
    """numba's setting is global, and the user's own code should not end up in our folder."""
    with _lock:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_folder())
        try:
            yield
        finally:
            numba.config.CACHE_DIR = theirs


class Kernel:
    """A function for the runner to call. Each `variant` of a closure gets cache files of its own."""

    def __init__(self, function: Callable[..., None], variant: str = "") -> None:
        assert function.__code__.co_argcount <= PASSED
        function.__qualname__ = f"{function.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
        self.function = function

    @functools.cached_property
    def compiled(self) -> Any:
        annotations = inspect.get_annotations(self.function, eval_str=True)
        kinds = [
            types.int64 if kind is int else kind.__metadata__[0]
            for name, kind in annotations.items()
            if name != "return"
        ]
        with own_cache():
            return numba.cfunc(types.void(*kinds), cache=True, error_model="numpy")(self.function)

    @property
    def address(self) -> int:
        return int(self.compiled.address)
