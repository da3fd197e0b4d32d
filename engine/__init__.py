"""Layers, net analysis, training and data. The library is `Blob`, `Net` and `Solver`."""

import importlib
from typing import TYPE_CHECKING

from ..proto.errors import BlobwireError

if TYPE_CHECKING:
    from .blob import Blob
    from .custom import CustomLayer, load_layers
    from .custom.on_gpu import GpuBlob
    from .layer import Layer
    from .net import Net
    from .observer import Observer
    from .solver import Solver
else:
    _HOMES = {
        "Blob": "blob",
        "CustomLayer": "custom",
        "GpuBlob": "custom.on_gpu",
        "Layer": "layer",
        "Net": "net",
        "Observer": "observer",
        "Solver": "solver",
        "load_layers": "custom",
    }

    def __getattr__(name: str) -> object:
        """On first use, so that a tool that needs only one corner of the engine starts quickly."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)


__all__ = ["Blob", "BlobwireError", "CustomLayer", "GpuBlob", "Layer", "Net", "Observer", "Solver", "load_layers"]
