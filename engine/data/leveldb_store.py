"""LevelDB databases, through the optional plyvel package."""

import shutil
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from ...proto.errors import BlobwireError

_COUNTED_BYTES = 64 << 20


def holds_database(path: Path) -> bool:
    return (path / "CURRENT").is_file()


def count(path: Path) -> int:
    """LevelDB keeps no count, so that of a large database is estimated from the size of its files."""
    records = size = 0
    with closing(values(path)) as stored:
        for records, value in enumerate(stored, 1):
            size += len(value)
            if size > _COUNTED_BYTES:
                return max(records, records * sum(file.stat().st_size for file in path.iterdir()) // size)
    return records


def values(path: Path, skip: int = 0, *, backwards: bool = False) -> Generator[bytes]:
    with _reading(path) as database, database.iterator(include_key=False, reverse=backwards) as stored:
        yield from islice(stored, skip, None)


@contextmanager
def seeking(path: Path) -> Iterator[Callable[[bytes], tuple[bytes, bytes] | None]]:
    with _reading(path) as database, database.iterator() as stored:
        yield lambda key: stored.seek(key) or next(stored, None)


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
def _reading(path: Path) -> Iterator[Any]:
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
                yield database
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
        raise BlobwireError('LevelDB needs an extra package. Install it with: pip install "plyvel-ci"') from error
    return plyvel
