"""The built-in layers. A class in any module of this folder is registered by `@register`."""

import functools
import importlib
import pkgutil
from typing import TypeVar

from ..layer import Layer

_LayerClass = TypeVar("_LayerClass", bound=type[Layer])
COMMON_TYPES = ("Data", "Convolution", "Pooling", "InnerProduct", "ReLU", "Dropout", "SoftmaxWithLoss", "Accuracy")
_registered: dict[str, type[Layer]] = {}


def register(layer_class: _LayerClass) -> _LayerClass:
    _registered[layer_class.type_name] = layer_class
    return layer_class


@functools.cache
def layer_types() -> dict[str, type[Layer]]:
    """Every layer class, by the name that `type` gives it in prototxt."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _registered


def common_first() -> list[type[Layer]]:
    """Every layer class: those that people reach for most, and then the others by name."""
    kinds = layer_types()
    return [kinds[name] for name in dict.fromkeys([*COMMON_TYPES, *sorted(kinds)])]
