"""LMDB databases, in the format that Caffe reads."""

import functools
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import lmdb
import lmdb.verify

from ...proto.errors import BlobwireError
from ...proto.files import stamp
from . import probing

DATA_FILE = "data.mdb"
_DAMAGED = "it is cut short or damaged"
_MOST_VERIFIED_BYTES = 64 << 20
_CRASHES = [each for each in signal.Signals if each.name in ("SIGBUS", "SIGSEGV", "SIGABRT")]

# The library refuses to open a database twice in one process, so its readers share one environment.
_environments: dict[tuple[int, int], lmdb.Environment] = {}
_readers: Counter[tuple[int, int]] = Counter()
_lock = threading.RLock()  # a forgotten reader is closed by the garbage collector, at any moment


def holds_database(path: Path) -> bool:
    return (path / DATA_FILE).is_file()


class Reader:
    def __init__(self, environment: lmdb.Environment, transaction: lmdb.Transaction) -> None:
        self._environment, self._transaction = environment, transaction

    def count(self) -> int:
        return int(self._environment.stat()["entries"])

    def values(
        self, skip: int = 0, *, backwards: bool = False, wanted: Iterator[bool] | None = None
    ) -> Iterator[bytes]:
        cursor = self._transaction.cursor()
        if backwards:
            return cursor.iterprev(keys=False)  # type: ignore[return-value]
        if any(True for _ in islice(cursor.iternext(values=False), skip, skip + 1)):
            if wanted:
                return (bytes(cursor.value()) if next(wanted) else b"" for _ in cursor.iternext(values=False))
            return cursor.iternext(keys=False)  # type: ignore[return-value]
        return iter(())

    def seek(self, key: bytes) -> tuple[bytes, bytes] | None:
        cursor = self._transaction.cursor()
        return (bytes(cursor.key()), bytes(cursor.value())) if cursor.set_range(key) else None


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    with _shared_environment(path) as environment, environment.begin() as transaction:
        yield Reader(environment, transaction)


@contextmanager
def writing(folder: Path) -> Iterator[Callable[[Sequence[tuple[bytes, bytes]]], None]]:
    try:
        with lmdb.open(os.fsencode(folder), lib_version=0, sync=False) as environment:  # Caffe cannot read version 1
            yield lambda batch: _append(environment, batch)
            environment.sync(True)
    except lmdb.Error as error:
        raise OSError(str(error).rpartition(": ")[2]) from error


def _append(environment: lmdb.Environment, batch: Sequence[tuple[bytes, bytes]]) -> None:
    page = environment.stat()["psize"]
    used = (environment.info()["last_pgno"] + 1) * page
    environment.set_mapsize(used + 3 * sum(len(key) + len(value) + 32 for key, value in batch) + (1 << 20))
    with environment.begin(write=True) as transaction:
        offered, added = transaction.cursor().putmulti(batch, append=True)
    if added != offered:
        raise ValueError("database keys must rise")


@contextmanager
def _shared_environment(path: Path) -> Iterator[lmdb.Environment]:
    try:
        status = (path / DATA_FILE).stat()
        identity = status.st_dev, status.st_ino
        with _lock:
            if identity not in _environments:
                _environments[identity] = _open(path, status.st_size)
            _readers[identity] += 1
            environment = _environments[identity]
        try:
            yield environment
        finally:
            with _lock:
                _readers[identity] -= 1
                if not _readers[identity]:
                    _environments.pop(identity).close()
    except (lmdb.InvalidError, lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.verify.VerifyError) as error:
        raise BlobwireError(f"Cannot read the database {path}: {_DAMAGED}.") from error
    except (OSError, lmdb.Error) as error:
        raise BlobwireError(f"Cannot read the database {path}: {error}") from error


def _open(path: Path, size: int) -> lmdb.Environment:
    if not size:
        raise lmdb.InvalidError(DATA_FILE)
    environment = lmdb.open(os.fsencode(path), readonly=True, lock=False, create=False)
    # Reading past the end of a truncated file kills the process. A sound file can also be short, after deletions.
    needed = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
    is_cut = size < needed and lmdb.verify.verify(str(path))
    if is_cut or _harms_its_reader(path, environment.stat()["entries"], stamp(path / DATA_FILE)):
        environment.close()
        raise lmdb.CorruptedError(DATA_FILE)
    return environment


@functools.lru_cache(maxsize=256)
def _harms_its_reader(path: Path, records: int, version: object) -> bool:
    """Scrambled pages can. Verifying is slow for a large database, and also objects to faults that harm no reader.

    So unless a small one passes, another process goes through it first.
    """
    is_small = records <= 2 * probing.PROBED_RECORDS and (path / DATA_FILE).stat().st_size <= _MOST_VERIFIED_BYTES
    if is_small and not lmdb.verify.verify(str(path)):
        return False
    trial = subprocess.run([sys.executable, "-P", probing.__file__, path], capture_output=True, check=False)
    return -trial.returncode in _CRASHES or trial.returncode == probing.DAMAGED
