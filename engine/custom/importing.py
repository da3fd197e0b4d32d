"""Finding and importing the modules that hold users' layers."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import time
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ...proto.errors import BlobwireError
from .consent import is_trusted, require_trust

LAYERS_FOLDER = "layers"


class _Loan(NamedTuple):
    """A project's folder that was put on the import path."""

    place: Path
    time: float
    earlier: frozenset[str]  # the modules that had been imported by then


_loans: list[_Loan] = []


def locate_module(name: str, folders: list[Path] | None = None) -> Path | None:
    """The file of a module in `folders`, or else on the import path. Nothing is imported, not even its packages."""
    if not all(part.isidentifier() or part.replace("-", "_").isalnum() for part in name.split(".")):
        return None
    first, *rest = name.split(".")
    spec: ModuleSpec | None
    try:
        spec = PathFinder.find_spec(first, list(map(str, folders))) if folders else importlib.util.find_spec(first)
        for part in rest:
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    except (ValueError, KeyError):  # a module without a file, or a folder without an __init__.py inside another
        return None
    return Path(spec.origin) if spec and spec.origin and spec.has_location else None


def import_user_module(name: str, folder: Path | None) -> ModuleType:
    """From the import path, as in Caffe; or else, with consent, from beside the net or its layers folder."""
    base = (folder or Path()).absolute()
    _end_stale_loans(base)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    for place in (base / LAYERS_FOLDER, base):
        if file := locate_module(name, [place]):
            require_trust(file, base)
            _borrow(place)
            return importlib.import_module(name)
    raise BlobwireError(f'There is no Python module "{name}" on the import path (PYTHONPATH), or beside the net.')


def import_file(file: Path) -> ModuleType:
    """Afresh, so that edits take effect. It can import the modules beside it."""
    _end_stale_loans(file.parent.parent)
    _borrow(file.parent)
    name = f"_blobwire_layer_{file.stem}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def _borrow(place: Path) -> None:
    if str(place) not in sys.path:
        sys.path.append(str(place))
        _loans.append(_Loan(place, time.time(), frozenset(sys.modules)))


def _end_stale_loans(project: Path) -> None:
    """Another project may have modules of the same names, and this one's may have been edited."""
    importlib.invalidate_caches()
    for loan in list(_loans):
        new = (name for name in list(sys.modules) if name not in loan.earlier)
        files = {name: file for name in new if (file := locate_module(name, [loan.place]))}
        own = {name: file for name, file in files.items() if getattr(sys.modules[name], "__file__", "") == str(file)}
        is_wanted = project in (loan.place, loan.place.parent) and is_trusted(project)
        if is_wanted and all(file.exists() and file.stat().st_mtime < loan.time for file in own.values()):
            continue
        _loans.remove(loan)
        sys.path[:] = [entry for entry in sys.path if entry != str(loan.place)]
        for name in own:
            del sys.modules[name]
