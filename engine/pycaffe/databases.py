"""Reads LMDBs in a child process, so that a script can open the ones that its nets read, as it can beside Caffe.

LMDB serves any number of processes, but each may open a database only once.
"""

import contextlib
import itertools
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...proto.errors import BlobwireError
from ..data.lmdb_store import holds_database, writing

__all__ = ["holds_database", "reading", "writing"]


class Reader:
    def __init__(self, path: Path, child: subprocess.Popen[bytes]) -> None:
        self._path, self._child, self._cursors = path, child, itertools.count()

    def _ask(self, *request: object) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            answer = pickle.load(self._child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise BlobwireError(f"Cannot read the database {self._path}: its reader has ended.") from error
        if isinstance(answer, BlobwireError):
            raise answer
        return answer

    def count(self) -> int:
        return self._ask("count")

    def values(
        self, skip: int = 0, *, backwards: bool = False, wanted: Iterator[bool] | None = None
    ) -> Iterator[bytes]:
        cursor = next(self._cursors)
        while values := self._ask("values", cursor, skip, backwards):
            yield from values

    def seek(self, key: bytes) -> tuple[bytes, bytes] | None:
        return self._ask("seek", key)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Reader]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("database_child.py")), str(path)]
    # In a session of its own, it outlives a Ctrl+C that the script survives.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        try:
            yield Reader(path, child)
        finally:
            child.kill()
