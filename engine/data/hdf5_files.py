"""HDF5 files of samples, and the text files that list them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...proto.errors import BlobwireError
from ..memory_limit import require_memory
from ..paths import find_input
from ..problems import format_shape
from .lists import read_lines, refuse_lines


def listed_files(path: Path, folder: Path | None) -> list[Path]:
    """Names are separated by any blanks, as in Caffe, but a whole line that names a file may have spaces in it."""
    import h5py  # slow to load, and few nets need it

    if h5py.is_hdf5(path):
        raise BlobwireError(f"{path} is an HDF5 file, but source must be a text file that lists HDF5 files.")
    files, faults = [], []
    for number, line in read_lines(path, "list of HDF5 files"):
        for names in ([line], line.split()):
            found = [_find(name, folder, path.parent) for name in names]
            if all(file.is_file() for file in found):
                files += found
                break
        else:
            faults.append((number, f'There is no file "{line[:200]}".'))
    refuse_lines(path, faults)
    if not files:
        raise BlobwireError(f"The list of HDF5 files {path} is empty.")
    return files


def _find(name: str, folder: Path | None, beside: Path) -> Path:
    found = find_input(name, folder)
    return (found if found.exists() else find_input(name, beside)).absolute()


@contextmanager
def open_datasets(path: Path, names: Sequence[str]) -> Iterator[list[Any]]:
    """Arrays of numbers, each with a row for every sample."""
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            for name in names:
                if not isinstance(found := file.get(name), h5py.Dataset):
                    held = ", ".join(file) or "nothing"
                    raise BlobwireError(f'{path} has no dataset "{name}", as a top needs. It has: {held}.')
                if found.dtype.kind not in "fiub" or not found.shape:
                    raise BlobwireError(f'The dataset "{name}" in {path} is not an array of numbers.')
            datasets = [file[name] for name in names]
            if len({len(each) for each in datasets}) > 1:
                shapes = ", ".join(f'"{name}" is {format_shape(file[name].shape)}' for name in names)
                raise BlobwireError(f"The datasets in {path} need equal numbers of rows, but {shapes}.")
            advice = "Each file is loaded whole, so split it into several."
            require_memory(sum(each.nbytes for each in datasets), f"Cannot read {path}", advice)
            yield datasets
    except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:  # h5py's, for what it cannot read
        raise BlobwireError(f"Cannot read {path}: it is not an HDF5 file, or it is damaged.") from error
