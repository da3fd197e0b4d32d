"""Compiling a kernel to a card's machine code, and keeping that on disk. It needs no card."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.metadata
import math
import re
from pathlib import Path
from typing import NamedTuple

from ....proto import files
from ....proto.errors import BlobwireError
from ..cache import cache_root
from .device import Kernel

ENTRY = "run"  # the name of every module's one kernel

Capability = tuple[int, int]


class Assembled(NamedTuple):
    cubin: bytes
    report: str  # on registers and memory


def compile_ptx(kernel: Kernel, capability: Capability) -> str:
    from numba import cuda, types
    from numba.cuda import libdevice

    numbers = {name: getattr(types, name) for name in ("int32", "uint32", "int64", "float32")}
    pointed = {"Floats": types.float32, "Integers": types.int32, "Bytes": types.uint8}
    functions = {name: getattr(libdevice, f"{name}f") for name in ("exp", "log", "tanh", "sqrt")}
    functions |= {"truncate": libdevice.truncf, "absolute": libdevice.fabsf}
    function = kernel.function({"cuda": cuda, "inf": math.inf, "nan": math.nan, **numbers, **functions})
    signature = tuple(types.CPointer(pointed[kind]) if kind in pointed else numbers[kind] for kind in kernel.kinds)
    # Asking for two blocks on a processor caps the registers, so that one block computes while the other waits.
    ptx, _ = cuda.compile_ptx(function, signature, cc=capability, launch_bounds=(kernel.threads, 2))
    [mangled] = re.findall(r"\.entry (\w+)", ptx)
    return str(ptx).replace(mangled, ENTRY)


def assemble(ptx: str, capability: Capability) -> Assembled:
    """The driver could do this by itself, but only if it were as new as the compiler."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_{}{}".format(*capability), verbose=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    return Assembled(linker.link("cubin").code, linker.get_info_log())


@functools.cache
def _compiler() -> str:
    return importlib.metadata.version("numba-cuda") + Path(__file__).read_text(encoding="utf-8")


def machine_code(kernel: Kernel, capability: Capability) -> bytes:
    digest = hashlib.sha256(repr((kernel, capability, _compiler())).encode()).hexdigest()[:24]
    path = cache_root() / "cuda" / f"{kernel.name}-{digest}.cubin"
    with contextlib.suppress(OSError):
        return path.read_bytes()
    code = assemble(compile_ptx(kernel, capability), capability).cubin
    with contextlib.suppress(BlobwireError):  # without a cache, starting is only slower
        files.make_folder(path.parent)
        files.write_bytes(path, code)
    return code
