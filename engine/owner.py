"""Which program is at work on a run or an import, so that one that crashed is not taken for work in progress."""

import os
import platform
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

_SILENT_SECONDS = 600  # after which a run on another computer, seen through a shared folder, is given up


def _computer() -> int:
    """A checksum, since projects are passed on."""
    return zlib.crc32(platform.node().encode())


def this_program() -> dict[str, float]:
    return {"computer": _computer(), "process": os.getpid(), "since": psutil.Process().create_time()}


def is_alive(owner: Any, written: Iterable[Path]) -> bool:
    """`owner` is what `this_program` gave, and `written` are the files that it keeps changing."""
    with suppress(psutil.Error, OSError, KeyError, TypeError, ValueError):
        if owner["computer"] != _computer():
            return any(path.exists() and time.time() - path.stat().st_mtime < _SILENT_SECONDS for path in written)
        process = psutil.Process(owner["process"])
        return abs(process.create_time() - owner["since"]) < 5 and process.status() != psutil.STATUS_ZOMBIE
    return False
