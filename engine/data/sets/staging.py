"""A data set is several files. They are made in a hidden folder, so that it appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....proto import files
from ....proto.errors import BlobwireError
from ....proto.owner import abandoned
from .data_set import DATA_FOLDER, SUFFIX, files_of

_KIND = "importing"


@contextmanager
def staging(folder: Path, name: str) -> Iterator[Path]:
    """A stand-in for the project's folder, whose data set moves into the real one once the block succeeds."""
    data = folder / DATA_FOLDER
    with files.reporting(f"write to {data}"), files.temporary_folder(data, _KIND) as stand_in:
        files.make_folder(stand_in / DATA_FOLDER)
        yield stand_in
        _move_in(stand_in, folder, name)


def _move_in(stand_in: Path, folder: Path, name: str) -> None:
    moves = [pair for pair in zip(files_of(stand_in, name), files_of(folder, name), strict=True) if pair[0].exists()]
    for _, new in moves:
        files.refuse_existing(new)
    for old, new in moves:
        old.rename(new)


def tidy_up(folder: Path) -> None:
    """After imports whose program was killed: one that was moving in is completed, and the others are removed."""
    files.remove_leftovers(folder / DATA_FOLDER)
    for stand_in in abandoned(folder / DATA_FOLDER, _KIND):
        with suppress(OSError):
            with suppress(BlobwireError):
                for finished in (stand_in / DATA_FOLDER).glob(f"*{SUFFIX}"):
                    _move_in(stand_in, folder, finished.name.removesuffix(SUFFIX))
            shutil.rmtree(stand_in)


def has_data_set(folder: Path, name: str) -> bool:
    tidy_up(folder)
    return files_of(folder, name)[-1].exists()
