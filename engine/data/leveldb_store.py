"""LevelDB databases, through the optional plyvel package."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from ...proto.errors import BlobwireError

_COUNTED_BYTES = 64 << 20


class EstimatedCount(int):
    """Good enough for a progress bar, but not for a result."""


def holds_database(path: Path) -> bool:
    return (path / "CURRENT").is_file()


class Reader:
    def __init__(self, path: Path, database: Any) -> None:
        self._path, self._database, self._cursor = path, database, database.iterator()

    def count(self) -> int:
        """LevelDB keeps no count, so that of a large database is estimated from the size of its files."""
        records = size = 0
        for records, value in enumerate(self.values(), 1):
            size += len(value)
            if size > _COUNTED_BYTES:
                on_disk = sum(file.stat().st_size for file in self._path.iterdir())
                return EstimatedCount(max(records, records * on_disk // size))
        return records

    def values(
        self, skip: int = 0, *, backwards: bool = False, wanted: Iterator[bool] | None = None
    ) -> Iterator[bytes]:
        return islice(self._database.iterator(include_key=False, reverse=backwards), skip, None)

    def seek(self, key: bytes) -> tuple[bytes, bytes] | None:
        self._cursor.seek(key)
        return next(self._cursor, None)


@contextmanager
def writing(folder: Path) -> Iterator[Callable[[Sequence[tuple[bytes, bytes]]], None]]:
    plyvel = _library()
    try:
        # Some builds of Caffe cannot read compressed tables.
        with plyvel.DB(str(folder), create_if_missing=True, compression=None, write_buffer_size=64 << 20) as database:
            yield lambda batch: _append(database, batch)
    except plyvel.Error as error:
        raise OSError(str(error)) from error


def _append(database: Any, batch: Sequence[tuple[bytes, bytes]]) -> None:
    with database.write_batch() as writer:
        for key, value in batch:
            writer.put(key, value)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Opening a LevelDB locks and rewrites it, so this opens a stand-in that links to its unchanging tables."""
    plyvel = _library()
    try:
        with tempfile.TemporaryDirectory(prefix="blobwire-leveldb-") as folder:
            for file in path.iterdir():
                if file.suffix in (".ldb", ".sst"):
                    _link(file.absolute(), Path(folder, file.name))
                elif file.suffix == ".log" or file.name.startswith(("CURRENT", "MANIFEST")):
                    shutil.copyfile(file, Path(folder, file.name))
            with plyvel.DB(folder, compression=None, paranoid_checks=True) as database:
                yield Reader(path, database)
    except (OSError, plyvel.Error) as error:
        raise BlobwireError(f"Cannot read the database {path}: {error}") from error


def _link(file: Path, link: Path) -> None:
    try:
        link.symlink_to(file)
    except OSError:  # Windows lets few users make links
        shutil.copyfile(file, link)


def _library() -> Any:
    try:
        import plyvel
    except ImportError as error:
        advice = 'Install it with "pip install plyvel-ci", in Python 3.11 or 3.12.'
        raise BlobwireError(f"LevelDB needs an extra package. {advice}") from error
    return plyvel
