"""Nets written as Python expressions: `n.ip = layers.InnerProduct(n.data, num_output=10)`."""

from __future__ import annotations

import functools
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import Message

from ...proto import messages
from ...proto.custom_blocks import fields_of, is_named_after
from ...proto.field_edits import format_field
from ...proto.messages import LayerParameter, NetParameter
from ..layers import layer_types


def param_name_dict() -> dict[str, str]:
    """The stem of each type's own block: {"InnerProduct": "inner_product", ...}."""
    blocks = [field for field in LayerParameter.DESCRIPTOR.fields if field.name.endswith("_param")]
    return {
        field.message_type.name.removesuffix("Parameter"): field.name.removesuffix("_param")
        for field in blocks
        if field.message_type
    }


_param_names = param_name_dict()


def assign_proto(proto: Message, name: str, val: Any) -> None:
    """Dicts stand for messages, and a single value for a list of one."""
    target = getattr(proto, name)
    if proto.DESCRIPTOR.fields_by_name[name].is_repeated:
        for item in val if isinstance(val, list | tuple | range | np.ndarray) else [val]:
            if isinstance(item, Mapping):
                _assign_all(target.add(), item)
            else:
                target.append(item)
    elif isinstance(val, Mapping):
        _assign_all(target, val)
    else:
        setattr(proto, name, val)


def _assign_all(message: Message, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        assign_proto(message, name, value)


class Top:
    """Output `n` of the layer `fn`."""

    def __init__(self, fn: Function, n: int) -> None:
        self.fn, self.n = fn, n

    def to_proto(self) -> NetParameter:
        return to_proto(self)


class Function:
    """A layer. Its keywords go to the block named like its type if that has them, and else to the layer."""

    def __init__(self, type_name: str, inputs: Iterable[Top], params: dict[str, Any]) -> None:
        self.type_name, self.inputs, self.params = type_name, tuple(inputs), params
        for position, given in enumerate(self.inputs):
            if not isinstance(given, Top):
                raise TypeError(f"Input {position} of {type_name} is a {type(given).__name__}, not a layer's top.")
        self.ntop, self.in_place = params.pop("ntop", 1), params.pop("in_place", False)
        self.tops = tuple(Top(self, position) for position in range(self.ntop))

    def write_settings(self, layer: LayerParameter) -> None:
        kind, stem = layer_types().get(self.type_name), _param_names.get(self.type_name)
        block = f"{stem}_param" if stem else kind.blocks[0] if kind and kind.blocks else ""
        fields = fields_of(layer.DESCRIPTOR)
        schema = fields[block].message_type if block else None
        custom: dict[str, Any] = {}
        for name, value in self.params.items():
            if schema and name in schema.fields_by_name:
                name, value = block, {name: value}
            if name in layer.DESCRIPTOR.fields_by_name:
                assign_proto(layer, name, value)
            elif is_named_after(name, self.type_name):
                block, custom = name, custom | value
            else:
                raise AttributeError(f"A {self.type_name} layer has no setting {name}.")
        if custom:
            layer.custom_settings = "\n".join(format_field(block, fields.get(block), custom, "  "))


class _Writer:
    """Writes each layer after those that feed it. What has no name is numbered by its type."""

    def __init__(self, names: dict[Top | Function, str]) -> None:
        self.net, self._names = NetParameter(), names
        self._counts: Counter[str] = Counter()
        self._written: dict[Function, LayerParameter] = {}

    def _name(self, thing: Top | Function, type_name: str) -> str:
        if thing not in self._names:
            self._counts[type_name] += 1
            self._names[thing] = f"{type_name}{self._counts[type_name]}"
        return self._names[thing]

    def write(self, things: Iterable[Top | Function]) -> NetParameter:
        stack = [thing.fn if isinstance(thing, Top) else thing for thing in things][::-1]
        while stack:
            if waiting := [top.fn for top in stack[-1].inputs if top.fn not in self._written]:
                stack += reversed(waiting)
            elif (function := stack.pop()) not in self._written:
                self._add(function)
        return self.net

    def _add(self, function: Function) -> None:
        layer = self._written[function] = self.net.layer.add(type=function.type_name)
        layer.bottom.extend(self._written[top.fn].top[top.n] for top in function.inputs)
        layer.top.extend(layer.bottom if function.in_place else (self._name(top, layer.type) for top in function.tops))
        layer.name = self._name(
            function if function in self._names or not function.tops else function.tops[0], layer.type
        )
        function.write_settings(layer)


def to_proto(*tops: Top) -> NetParameter:
    """The net that computes these."""
    return _Writer({}).write(tops)


class NetSpec:
    """Its attributes, or items, name the tops that are assigned to them."""

    tops: OrderedDict[str, Top | Function]

    def __init__(self) -> None:
        vars(self)["tops"] = OrderedDict()

    def __setitem__(self, name: str, top: Top | Function) -> None:
        self.tops[name] = top

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["tops"][name]
        except KeyError:
            raise _NoSuchTop(name) from None

    __setattr__, __delattr__ = __setitem__, __delitem__

    def __iter__(self) -> Iterator[str]:
        return iter(self.tops)

    def keys(self) -> list[str]:
        return list(self.tops)

    def vals(self) -> list[Top | Function]:
        return list(self.tops.values())

    update = __setitem__

    def to_proto(self) -> NetParameter:
        return _Writer({top: name for name, top in self.tops.items()}).write(self.tops.values())


class _NoSuchTop(KeyError, AttributeError):
    """Caffe raises the first, and `hasattr` and `copy` need the second."""


def _make_layer(type_name: str, /, *inputs: Top, **params: Any) -> Function | Top | tuple[Top, ...]:
    function = Function(type_name, inputs, params)
    return function.tops[0] if function.ntop == 1 else function.tops or function


class Layers:
    """Each attribute makes a layer of that type."""

    def __getattr__(self, type_name: str) -> Callable[..., Any]:
        return functools.partial(_make_layer, type_name)


class Parameters:
    """The constants of each block, as in `params.Pooling.MAX`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(messages, f"{name}Parameter")


layers, params = Layers(), Parameters()
