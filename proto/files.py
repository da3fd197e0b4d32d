"""Reading and writing whole files, with errors that users can act on."""

import functools
import mmap
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import BlobwireError
from .owner import abandoned, temporary_name

PathLike = str | os.PathLike[str]
_UNFINISHED = "tmp"


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Give a temporary path that replaces `path` once the block succeeds, so a failure leaves the old file whole.

    The temporary name keeps the suffix, for writers that choose a format by it.
    """
    target = Path(os.path.realpath(path))
    _remove_leftovers_once(target.parent)
    temporary = target.parent / f"{temporary_name(_UNFINISHED)}{target.suffix}"
    try:
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OSError("it is a device or a pipe, not an ordinary file")  # which must not be replaced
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


@contextmanager
def reporting(action: str) -> Iterator[None]:
    """Turn an OSError into a message such as "Cannot write x: permission denied.", where `action` is "write x"."""
    try:
        yield
    except OSError as error:
        raise BlobwireError(f"Cannot {action}: {_reason(error)}.") from error


def describe_error(error: OSError) -> str:
    """For work on many files, of which only the error knows the one at fault."""
    return f"Cannot use {error.filename or 'a file'}: {_reason(error)}."


def make_folder(path: PathLike) -> None:
    with reporting(f"create the folder {path}"):
        Path(path).mkdir(parents=True, exist_ok=True)


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise BlobwireError(f"{path} already exists. Delete it, or choose another name.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Give a temporary folder that takes the name `path` once the block succeeds."""
    refuse_existing(path)
    make_folder(path.parent)
    remove_leftovers(path.parent)
    with reporting(f"write {path}"), temporary_folder(path.parent) as temporary:
        try:
            yield temporary
            temporary.rename(path)
        except BlobwireError as error:  # the user knows nothing of the temporary name
            error.args = (str(error).replace(str(temporary), str(path)), *error.args[1:])
            raise


@contextmanager
def temporary_folder(parent: Path, kind: str = _UNFINISHED) -> Iterator[Path]:
    (folder := parent / temporary_name(kind)).mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def remove_leftovers(folder: Path) -> None:
    """The temporary files and folders of programs that were killed while they wrote."""
    for path in abandoned(folder, _UNFINISHED):
        with suppress(BlobwireError):
            delete(path)


_remove_leftovers_once = functools.cache(remove_leftovers)  # listing a folder for each of its files would be quadratic


def delete(path: Path) -> None:
    """A file, or a folder with all that it holds. Of a link, only the link goes."""
    with reporting(f"delete {path}"):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def read_bytes(path: PathLike, what: str, limit: int | None = None) -> bytes:
    """Read a file of at most `limit` bytes. `what` names it in errors, as in "Cannot read the mean file x"."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123  (a Path costs as much as reading a small picture)
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = b"" if limit is not None and size > limit else file.read(-1 if size or limit is None else limit + 1)
    except OSError as error:
        raise BlobwireError(f"Cannot read the {what} {path}: {_cause(error, Path(path))}.") from error
    except MemoryError as error:
        raise BlobwireError(f"Cannot read the {what} {path}: there is not enough memory for it.") from error
    if limit is not None and max(size, len(data)) > limit:
        raise BlobwireError(f"Cannot read the {what} {path}: it is larger than the limit of {round(limit / 2**20)} MB.")
    return data


def map_bytes(path: PathLike, what: str, limit: int) -> memoryview:
    """As `read_bytes`, but with no copy of an ordinary file."""
    with suppress(OSError):  # reading says why
        if 0 < (size := Path(path).stat().st_size) <= limit:
            with Path(path).open("rb") as file:
                return memoryview(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))
    return memoryview(read_bytes(path, what, limit))


def _cause(error: OSError, path: Path) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file" if path.parent.is_dir() else f"the folder {path.parent} does not exist"
    if isinstance(error, IsADirectoryError):
        return "it is a folder"
    return _reason(error)


def _reason(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
