"""Run by Python at the start of `blobwire python`, and of its child processes.

Scripts often put their own Caffe's folder first on the import path, so being on that path is not enough.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_HERE = str(Path(__file__).parent)


class _CaffeFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_HERE]) if name == "caffe" else None


sys.meta_path.insert(0, _CaffeFinder)

_hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != _HERE])
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
