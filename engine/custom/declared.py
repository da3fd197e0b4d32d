"""The layer type that stands for a custom layer's declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from google.protobuf.descriptor import FieldDescriptor

from ...proto.custom_blocks import Setting, describe_block, offer_block
from ...proto.errors import BlobwireError
from ...proto.field_edits import format_field
from ...proto.messages import LayerParameter
from ...proto.reading import read_custom_block
from ...proto.values import format_float, quote
from ..buffer import Shape
from ..layer import Parameter, Ports
from ..problems import LayerError, Problem, Severity, setting_fix
from .declarations import Body, Declaration, declaration_of
from .running import CodeLayer
from .user_classes import CustomLayer, UserLayer, usual_shapes


class Declared(CodeLayer):
    declaration: ClassVar[Declaration]
    block: ClassVar[FieldDescriptor]
    mistake: ClassVar[str] = ""  # in the declaration
    origin: ClassVar[str]  # the file or module
    fetch: ClassVar[Callable[[], type[CustomLayer]]]  # this runs the user's code

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        super().__init__(spec, phase)
        if self.mistake:
            raise LayerError(self.mistake, ("type",))
        self.knows_shapes = self.declaration.has_usual_shapes
        self.reshapes_by_value = bool(spec.bottom) and not self.knows_shapes
        holder, flaws = read_custom_block(spec, self.block)
        if flaws:
            raise LayerError(flaws[0].message.replace("Caffe has", "It has"), flaws[0].field)
        given = getattr(holder, self.block.name)
        self.values = {setting.name: self._value(setting, given) for setting in self.declaration.settings}

    def _value(self, setting: Setting, given: Any) -> Any:
        value = getattr(given, setting.name)
        if not (len(value) if setting.is_list else given.HasField(setting.name)):
            if setting.default is None:
                path = self.field(setting.name)
                raise LayerError(f"It needs a {setting.name}.", path, setting_fix(path, _first_value(setting)))
            value = setting.default
        elif setting.choices:
            value = [setting.choices[each] for each in value] if setting.is_list else setting.choices[value]
        plain = (lambda each: float(format_float(each))) if setting.type is float else setting.type
        return list(map(plain, value)) if setting.is_list else plain(value)

    @classmethod
    def telling_settings(cls) -> str:
        """A block's contents for the gradient check. A factor of 1 or a term of 0 would hide a mistake."""
        values = {}
        for setting in cls.declaration.settings:
            value = _first_value(setting) if setting.default is None else setting.default
            if setting.type is float and value in (0, 1):
                values[setting.name] = 0.75 if value else 0.25
            elif setting.default is None:
                values[setting.name] = value
        return " ".join([*format_field(cls.block.name, cls.block, values, "")][1:-1])

    def create(self, folder: Path | None) -> UserLayer:
        return self.make(type(self).fetch(), **self.values)

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        if self.declaration.has_usual_shapes:
            try:
                shapes = usual_shapes(bottoms, len(self.spec.top) or self.is_loss, self.is_loss)
            except BlobwireError as error:
                raise LayerError(str(error), ("bottom",)) from None
            if not hasattr(self, "instance"):
                return shapes
        return super().top_shapes(bottoms)

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        return super().parameters(bottoms) if hasattr(self, "instance") else ()

    def differentiable(self, bottom: int) -> bool:
        return self.bottoms.name(bottom) not in self.declaration.without_gradient

    def summary(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in list(self.values.items())[:2])

    def advice(self) -> Iterator[Problem]:
        yield Problem(Severity.NOT_IN_CAFFE, f"{self.type_name} is a custom layer, which Caffe lacks.", ("type",))


def _first_value(setting: Setting) -> Any:
    value = setting.choices[0] if setting.choices else setting.type(setting.type in (int, float) or "")
    return [value] if setting.is_list else value


def declare(body: Body, origin: str, fetch: Callable[[], type[CustomLayer]]) -> type[Declared]:
    """A mistake in the declaration becomes the problem of each layer of that type."""
    members: dict[str, Any] = {"type_name": body.name, "origin": origin, "fetch": staticmethod(fetch)}
    members["__doc__"] = body.help or "A custom layer."
    try:
        found = declaration_of(body)
    except BlobwireError as error:
        members["bottoms"], members["tops"] = Ports(("input",), 1, more=True), Ports(("output",), 1, more=True)
        return type(body.name, (Declared,), members | {"mistake": f"{body.name} in {origin} cannot be used: {error}."})
    offer_block(block := describe_block(found.block, found.settings))
    needed = {setting.name: _first_value(setting) for setting in found.settings if setting.default is None}
    starter = "\n".join(format_field(found.block, block, needed, "  "))
    members |= {
        "declaration": found,
        "block": block,
        "blocks": (found.block,),
        "bottoms": found.bottoms,
        "tops": found.tops,
        "is_loss": found.is_loss,
        "short_name": found.block.removesuffix("_param"),
        "starter": f"custom_settings: {quote(starter)}" if needed else "",
    }
    return type(body.name, (Declared,), members)
