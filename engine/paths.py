"""Where the relative paths in nets and solvers point, and where the user's own files are kept."""

import os
from pathlib import Path

import platformdirs


def user_folder() -> Path:
    return Path(os.environ.get("BLOBWIRE_DATA_DIR") or platformdirs.user_data_dir("blobwire", appauthor=False))


def _candidates(path: str | Path, folder: Path | None) -> list[Path]:
    given = Path(path)
    if folder is None or given.is_absolute():
        return [given]
    return [given, *(base / given for base in (folder.absolute(), *folder.absolute().parents))]


def find_input(path: str | Path, folder: Path | None) -> Path:
    """Try the working directory, then `folder` (that of the naming file) and its parents; else the path as given."""
    return next((candidate for candidate in _candidates(path, folder) if candidate.exists()), Path(path))


def find_output(path: str | Path, folder: Path | None) -> Path:
    """As `find_input`, for a file that is yet to be written: the first place where its folder exists."""
    return next((candidate for candidate in _candidates(path, folder) if candidate.parent.is_dir()), Path(path))
