"""How much memory this process can have."""

import contextlib
import functools
import math
from pathlib import Path

import psutil

from ..proto.errors import BlobwireError


def memory_limit() -> float:
    """In bytes."""
    return min(psutil.virtual_memory().total, _cap())


def require_memory(needed: int, refusal: str, advice: str = "") -> None:
    """For a file that says how much it holds, which may be far more than its own size."""
    if needed > (limit := memory_limit()):
        sizes = f"it needs {needed / 1e9:,.1f} GB of memory, and there is only {limit / 1e9:,.1f} GB"
        raise BlobwireError(f"{refusal}: {sizes}. {advice}".rstrip())


@functools.cache
def _cap() -> float:
    """What Linux allows the process and its container, which may be far less than is installed."""
    if not psutil.LINUX:
        return math.inf
    caps = [psutil.Process().rlimit(psutil.RLIMIT_AS)[0]]
    with contextlib.suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min((cap for cap in caps if cap > 0), default=math.inf)
