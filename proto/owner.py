"""Which program is at work on a run or a file, so that one that crashed is not taken for work in progress."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

_SILENT_SECONDS = 600  # after which a run on another computer, seen through a shared folder, is given up
_TEMPORARY = re.compile(r"\.(?P<computer>\d+)-(?P<process>\d+)-(?P<since>\d+)-[0-9a-f]{8}\.(?P<kind>\w+)")


def _computer() -> int:
    """A checksum, since projects are passed on."""
    return zlib.crc32(platform.node().encode())


def this_program() -> dict[str, float]:
    import psutil  # slow to load, and a command that only reads does not need it

    return {"computer": _computer(), "process": os.getpid(), "since": psutil.Process().create_time()}


def is_alive(owner: Any, written: Iterable[Path]) -> bool:
    """`owner` is what `this_program` gave, and `written` are the files that it keeps changing."""
    import psutil

    with suppress(psutil.Error, OSError, KeyError, TypeError, ValueError, OverflowError):
        if owner["computer"] != _computer():
            return any(path.exists() and time.time() - path.stat().st_mtime < _SILENT_SECONDS for path in written)
        process = psutil.Process(owner["process"])
        return abs(process.create_time() - owner["since"]) < 5 and process.status() != psutil.STATUS_ZOMBIE
    return False


def temporary_name(kind: str) -> str:
    """A hidden name that tells which program writes there. A suffix may be added to it."""
    return "." + "".join(f"{number:.0f}-" for number in this_program().values()) + f"{secrets.token_hex(4)}.{kind}"


def abandoned(folder: Path, kind: str) -> list[Path]:
    """The files and folders with a `temporary_name` whose program is gone."""
    found = []
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208  (the folder may hold a million pictures)
            if (match := _TEMPORARY.match(name)) and match["kind"] == kind:
                owner, path = {key: int(match[key]) for key in ("computer", "process", "since")}, folder / name
                if not is_alive(owner, chain([path], path.rglob("*"))):
                    found.append(path)
    return found
