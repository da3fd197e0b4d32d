"""What the kernels need to know about this processor."""

import os
import platform

import llvmlite.binding
import numba

from ....proto.errors import BlobwireError

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_FEATURES = llvmlite.binding.get_host_cpu_features() if IS_X86 else {}
_NATIVE_LANES = 16 if _FEATURES.get("avx512f") else 8 if _FEATURES.get("avx") else 4

_lanes = os.environ.get("BLOBWIRE_VECTOR_LANES", str(_NATIVE_LANES))
if _lanes not in ("4", "8", "16"):
    raise BlobwireError(f"BLOBWIRE_VECTOR_LANES is {_lanes}; it must be 4, 8 or 16.")

LANES = int(_lanes)  # floats in a vector
REGISTERS = 16 if IS_X86 and LANES < 16 else 32
THREADS: int = numba.config.NUMBA_NUM_THREADS
CACHE_FLOATS = (1 << 18) if LANES == 16 else (1 << 17)  # a core's own cache: 1 MB is usual beside AVX-512
