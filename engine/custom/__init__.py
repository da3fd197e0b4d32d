"""Layers that users write in Python: Caffe's Python layer, and custom layers with a type of their own."""

from .consent import ConsentNeeded, trust
from .finding import find_layers, forget_layers, load_layers
from .user_classes import CustomLayer

__all__ = ["ConsentNeeded", "CustomLayer", "find_layers", "forget_layers", "load_layers", "trust"]
