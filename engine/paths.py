"""Where the relative paths in nets and solvers point, and where the user's own files are kept."""

import os
from pathlib import Path

import platformdirs

from ..proto.messages import SolverParameter

WEIGHTS_FOLDER = "weights"  # of a project: those from which it starts


def user_folder() -> Path:
    return Path(os.environ.get("BLOBWIRE_DATA_DIR") or platformdirs.user_data_dir("blobwire", appauthor=False))


def _candidates(path: str | Path, folder: Path | None) -> list[Path]:
    given = Path(path)
    if folder is None or given.is_absolute():
        return [given]
    bases = folder.absolute(), *folder.absolute().parents
    own = [base / given for base in bases]
    # Projects give their data the same names, so from inside one, another would silently get the wrong files.
    return [*own, given] if _is_project(Path()) and any(map(_is_project, bases)) else [given, *own]


def _is_project(folder: Path) -> bool:
    return (folder / "runs").is_dir() and (folder / "net.prototxt").is_file()


def find_input(path: str | Path, folder: Path | None) -> Path:
    """Try the working directory, then `folder` (that of the naming file) and its parents; else the path as given."""
    # Unlike Path.exists, this passes over a place that may not be looked into.
    return next(filter(os.path.exists, _candidates(path, folder)), Path(path))


def find_output(path: str | Path, folder: Path | None) -> Path:
    """As `find_input`, for a file that is yet to be written: the first place where its folder exists."""
    return next((candidate for candidate in _candidates(path, folder) if candidate.parent.is_dir()), Path(path))


def portable_name(path: Path, folder: Path) -> str:
    """Relative to a project's folder if it is inside, so that the project can move."""
    path = path.absolute()
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def weight_names(settings: SolverParameter) -> list[str]:
    """Each of a solver's weights fields may name several files, with commas between them."""
    return [name for entry in settings.weights for part in entry.split(",") if (name := part.strip())]
