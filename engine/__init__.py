"""Layers, net analysis, training and data. The library is `Blob`, `Net` and `Solver`."""

from ..proto.errors import BlobwireError
from .blob import Blob
from .layer import Layer
from .net import Net
from .solver import Observer, Solver

__all__ = ["Blob", "BlobwireError", "Layer", "Net", "Observer", "Solver"]
