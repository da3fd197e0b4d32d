"""Makes custom layers known as layer types: from a project's layers folder, from packages, and from classes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

from ...proto import files
from ...proto.custom_blocks import withdraw_blocks
from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter
from ..layers import layer_types
from ..log import log
from .consent import require_trust, trust
from .declarations import Body, bodies_in_source, body_of_class
from .declared import Declared, declare
from .importing import LAYERS_FOLDER, import_file, import_user_module, locate_module
from .running import reporting
from .user_classes import CustomLayer

ENTRY_POINTS = "blobwire.layers"
_MOST_BYTES = 1 << 20

_is_importing = ContextVar("is_importing", default=False)  # a module whose source has declared its layers already
_from_program: set[str] = set()
_from_projects: set[str] = set()


def _add(body: Body, origin: str, fetch: Callable[[], type[CustomLayer]]) -> type[Declared] | None:
    known = layer_types().get(body.name)
    if body.name.startswith("_"):  # a base for others
        return None
    if known is not None and not issubclass(known, Declared):
        raise BlobwireError(f"{origin} defines a layer {body.name}, which is a built-in type. Rename it.")
    layer_types()[body.name] = kind = declare(body, origin, fetch)
    return kind


def register_class(layer: type[CustomLayer]) -> None:
    """For a class that the running program has defined or imported itself."""
    if not _is_importing.get() and (kind := _add(body_of_class(layer), layer.__module__, lambda: layer)):
        if kind.mistake:
            del layer_types()[kind.type_name]
            raise BlobwireError(kind.mistake)
        _from_program.add(kind.type_name)


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    token = _is_importing.set(True)
    try:
        yield
    finally:
        _is_importing.reset(token)


def _add_file(file: Path, run: Callable[[], object], only: str = "") -> list[type[Declared]]:
    def fetch(name: str) -> type[CustomLayer]:
        with _importing():
            layer: type[CustomLayer] = getattr(run(), name)
        return layer

    source = files.read_bytes(file, "layer file", _MOST_BYTES)
    bodies = bodies_in_source(source) if b"CustomLayer" in source else ()
    wanted = [body for body in bodies if only in ("", body.name) and body.name not in _from_program]
    return [kind for body in wanted if (kind := _add(body, str(file), functools.partial(fetch, body.name)))]


def layer_files(folder: Path | None) -> list[Path]:
    """Those in the nearest layers folder that has any."""
    base = (folder or Path()).absolute()
    return next(filter(None, (sorted(place.glob(f"{LAYERS_FOLDER}/[!.]*.py")) for place in (base, *base.parents))), [])


def allow_code(folder: Path) -> None:
    """Until this program ends, let a net in `folder` run the code that it finds."""
    for place in {folder, *(file.parent.parent for file in layer_files(folder))}:
        trust(place, remember=False)


def find_layers(folder: Path | None) -> None:
    """Add the layers of installed packages, and those in the nearest layers folder. None of their code is run."""
    for file, module, only in _installed():
        _add_quietly(file, functools.partial(import_user_module, module, None), only)
    for file in layer_files(folder):
        _from_projects.update(_add_quietly(file, functools.partial(_import_trusted, file)))


def _add_quietly(file: Path, run: Callable[[], object], only: str = "") -> list[str]:
    try:
        return [kind.type_name for kind in _add_file(file, run, only)]
    except BlobwireError as error:
        log.warning("%s", error)
        return []


def find_layers_for(layers: Iterable[LayerParameter], folder: Path | None) -> None:
    """As `find_layers`, but free for a net that has only built-in types."""
    kinds = layer_types()
    if any(layer.type in _from_projects or layer.type not in kinds for layer in layers):
        find_layers(folder)


def _import_trusted(file: Path) -> object:
    require_trust(file, file.parent.parent)
    return import_file(file)


@functools.cache
def _installed() -> list[tuple[Path, str, str]]:
    """The file, the module and perhaps the class of each entry point."""
    from importlib.metadata import entry_points  # slow to import

    found = []
    for entry in entry_points(group=ENTRY_POINTS):
        if file := locate_module(entry.module):
            found.append((file, entry.module, entry.attr or ""))
        else:
            log.warning("The entry point %s names a module %s that is not there.", entry.name, entry.module)
    return found


def forget_layers() -> None:
    """Remove all that `find_layers` has added from projects, before another is opened."""
    while _from_projects:
        if (name := _from_projects.pop()) not in _from_program:
            withdraw_blocks(layer_types().pop(name).blocks)


def load_layers(file: str | Path) -> list[str]:
    """Run a Python file, and return the types of the custom layers that it defines. Nets can then use them."""
    path = Path(file).absolute()
    files.read_bytes(file, "layer file", _MOST_BYTES)
    with reporting(str(file)):
        module = import_file(path)
    classes = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__]
    return [each.__name__ for each in classes if issubclass(each, CustomLayer) and each.__name__ in layer_types()]
