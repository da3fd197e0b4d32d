"""Caffe's two kinds of database, behind one face."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from ...proto.errors import BlobwireError
from ...proto.files import new_folder, reporting
from . import leveldb_store, lmdb_store

STORES = {"LMDB": lmdb_store, "LEVELDB": leveldb_store}
_WRITTEN_AT_ONCE = 8 << 20
_MOST_NAME_BYTES = 500  # LMDB allows a key 511

Record = tuple[bytes, bytes]


class Reader(Protocol):
    def count(self) -> int: ...

    def values(
        self, skip: int = 0, *, backwards: bool = False, wanted: Iterator[bool] | None = None
    ) -> Iterator[bytes]:
        """In the order of their keys. Those that are not `wanted` may come empty, which saves reading them."""

    def seek(self, key: bytes) -> Record | None:
        """The first record whose key is this one or a later one."""


def backend_of(path: Path) -> str:
    with reporting(f"read the database {path}"):
        for name, store in STORES.items():
            if store.holds_database(path):
                return name
    raise BlobwireError(f"Cannot read the database {path}: {_why_not(path)}.")


def open_database(path: Path) -> AbstractContextManager[Reader]:
    """Of whichever kind is there."""
    return STORES[backend_of(path)].reading(path)


def is_database(path: Path) -> bool:
    return any(store.holds_database(path) for store in STORES.values())


def numbered_key(number: int, name: str) -> bytes:
    """As convert_imageset makes them."""
    return b"%08d_%s" % (number, os.fsencode(name)[:_MOST_NAME_BYTES]) if name else b"%08d" % number


def _why_not(path: Path) -> str:
    if path.is_dir():
        return "the folder holds neither an LMDB (data.mdb) nor a LevelDB (CURRENT)"
    if path.suffix == ".mdb":
        return "name the folder that holds this file instead"
    return "it is a file, and a database is a folder" if path.exists() else "there is no such folder"


def write_database(path: Path, records: Iterable[Record], backend: str = "LMDB") -> None:
    with database_writer(path, backend) as put:
        for key, value in records:
            put(key, value)


@contextmanager
def database_writer(path: Path, backend: str = "LMDB") -> Iterator[Callable[[bytes, bytes], None]]:
    """Give a function that adds a record. Keys must rise. The database appears whole or not at all."""
    waiting: list[Record] = []
    size = 0

    def put(key: bytes, value: bytes) -> None:
        nonlocal size
        waiting.append((key, value))
        if (size := size + len(value)) >= _WRITTEN_AT_ONCE:
            append(waiting)
            waiting.clear()
            size = 0

    with new_folder(path) as folder, STORES[backend].writing(folder) as append:
        yield put
        append(waiting)
