"""Layers, net analysis, training and data. The library is `Blob`, `Net` and `Solver`."""

from ..proto.errors import BlobwireError
from .blob import Blob
from .custom import CustomLayer, load_layers
from .custom.on_gpu import GpuBlob
from .layer import Layer
from .net import Net
from .observer import Observer
from .solver import Solver

__all__ = ["Blob", "BlobwireError", "CustomLayer", "GpuBlob", "Layer", "Net", "Observer", "Solver", "load_layers"]
