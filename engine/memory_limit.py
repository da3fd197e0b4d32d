"""How much memory this process can have."""

import contextlib
import functools
import math
from pathlib import Path

import psutil


def memory_limit() -> float:
    """In bytes."""
    return min(psutil.virtual_memory().total, _cap())


@functools.cache
def _cap() -> float:
    """What Linux allows the process and its container, which may be far less than is installed."""
    if not psutil.LINUX:
        return math.inf
    caps = [psutil.Process().rlimit(psutil.RLIMIT_AS)[0]]
    with contextlib.suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        caps.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min((cap for cap in caps if cap > 0), default=math.inf)
