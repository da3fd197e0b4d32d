"""A data set is several files. They are made in a hidden folder, so that it appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....proto import files
from ....proto.errors import BlobwireError
from ...own_files import read_json, write_json
from ...runs.owner import is_alive, this_program
from ..database import refuse_existing
from .data_set import DATA_FOLDER, SUFFIX, files_of

PREFIX = ".importing-"
_OWNER, _FORMAT = "owner.json", 1


@contextmanager
def staging(folder: Path, name: str) -> Iterator[Path]:
    """A stand-in for the project's folder, whose data set moves into the real one once the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(prefix=PREFIX, dir=folder / DATA_FOLDER) as temporary:
            write_json((stand_in := Path(temporary)) / _OWNER, _FORMAT, this_program())
            files.make_folder(stand_in / DATA_FOLDER)
            yield stand_in
            _move_in(stand_in, folder, name)
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise BlobwireError(f"Cannot write to {folder / DATA_FOLDER}: {cause}.") from error


def _move_in(stand_in: Path, folder: Path, name: str) -> None:
    moves = [pair for pair in zip(files_of(stand_in, name), files_of(folder, name), strict=True) if pair[0].exists()]
    for _, new in moves:
        refuse_existing(new)
    for old, new in moves:
        old.rename(new)


def tidy_up(folder: Path) -> None:
    """After imports whose program was killed: one that was moving in is completed, and the others are removed."""
    for stand_in in (folder / DATA_FOLDER).glob(f"{PREFIX}*"):
        with suppress(BlobwireError, OSError):
            if not is_alive(read_json(stand_in / _OWNER, _FORMAT, "owner"), stand_in.rglob("*")):
                with suppress(BlobwireError):
                    for finished in (stand_in / DATA_FOLDER).glob(f"*{SUFFIX}"):
                        _move_in(stand_in, folder, finished.name.removesuffix(SUFFIX))
                shutil.rmtree(stand_in)


def has_data_set(folder: Path, name: str) -> bool:
    tidy_up(folder)
    return files_of(folder, name)[-1].exists()
