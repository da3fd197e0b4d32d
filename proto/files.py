"""Reading and writing whole files, with errors that users can act on."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import BlobwireError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block succeeds, so a failure leaves the old file whole.

    The temporary name keeps the suffix, for writers that choose a format by it.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{secrets.token_hex(4)}.tmp{target.suffix}")
    try:
        temporary.touch()
        if target.is_file():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        raise BlobwireError(f"Cannot write {path}: {_cause(error, target)}.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_bytes(path: PathLike, data: bytes) -> None:
    with atomic_write(path) as temporary:
        temporary.write_bytes(data)


def make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BlobwireError(f"Cannot create the folder {path}: {(error.strerror or str(error)).lower()}.") from error


def read_bytes(path: PathLike, what: str, limit: int | None = None) -> bytes:
    """Read a file of at most `limit` bytes. `what` names it in errors, as in "Cannot read the mean file x"."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123  (a Path costs as much as reading a small picture)
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = b"" if limit is not None and size > limit else file.read(-1 if size or limit is None else limit + 1)
    except OSError as error:
        raise BlobwireError(f"Cannot read the {what} {path}: {_cause(error, Path(path))}.") from error
    if limit is not None and max(size, len(data)) > limit:
        raise BlobwireError(f"Cannot read the {what} {path}: it is larger than the limit of {limit >> 20} MB.")
    return data


def _cause(error: OSError, path: Path) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file" if path.parent.is_dir() else f"the folder {path.parent} does not exist"
    if isinstance(error, IsADirectoryError):
        return "it is a folder"
    return (error.strerror or str(error)).lower()
