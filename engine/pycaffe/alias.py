"""Makes `import caffe` give this package, in the running program."""

import sys

from ..data.database import STORES
from . import databases


def install() -> None:
    """A real Caffe that has been imported already is left alone."""
    if hasattr(sys.modules.get("caffe"), "Net"):
        return
    name = __name__.rpartition(".")[0]
    package = sys.modules[name]
    for full_name, module in list(sys.modules.items()):
        if f"{full_name}.".startswith(f"{name}."):
            sys.modules["caffe" + full_name.removeprefix(name)] = module
    for part in ("_caffe", "pycaffe"):  # the two halves of the real one, which some scripts name
        sys.modules[f"caffe.{part}"] = package
        setattr(package, part, package)


def take_over() -> None:
    """For a program that is a script of the user's."""
    install()
    STORES["LMDB"] = databases
