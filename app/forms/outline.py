"""What a form shows, as plain values: which fields, in which order, under which headings. No Qt here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from ...engine.fillers import FILLERS
from ...engine.learning_rate import POLICIES
from ...engine.update_rules import RULES
from ...proto.custom_blocks import fields_of
from ...proto.field_help import field_help
from ...proto.messages import LayerParameter
from ...proto.reading import meant_field, read_custom_block
from ...proto.syntax import FieldPath, Node

_CHOICES = {
    "caffe.FillerParameter.type": tuple(FILLERS),
    "caffe.SolverParameter.type": tuple(RULES),
    "caffe.SolverParameter.lr_policy": tuple(POLICIES),
    "caffe.SolverParameter.regularization_type": ("L2", "L1"),
    "caffe.WindowDataParameter.crop_mode": ("warp", "square"),
}
_FILLER_SETTINGS = {
    "constant": ("value",),
    "uniform": ("min", "max"),
    "gaussian": ("mean", "std", "sparse"),
    "xavier": ("variance_norm",),
    "msra": ("variance_norm",),
}
_FIRST = ("source", "batch_size", "num_output", "pool", "kernel_size", "stride", "pad")
_FORK_HELP = "Caffe 1.0 does not have this field. It is kept exactly as it is written."
_MISSPELT_HELP = "Caffe has no field of this name, but it has one that is very like it."


@dataclass(frozen=True)
class Entry:
    """A field with its control. One that the schema lacks has no descriptor."""

    path: FieldPath
    label: str
    help: str
    field: FieldDescriptor | None
    choices: tuple[str, ...] = ()
    depth: int = 0


@dataclass(frozen=True)
class Heading:
    title: str
    path: FieldPath = ()
    is_removable: bool = False
    depth: int = 0


@dataclass(frozen=True)
class Adder:
    """Adds the block at `path` to a repeated field."""

    title: str
    path: FieldPath
    depth: int = 0


@dataclass(frozen=True)
class Fold:
    """Shows or hides the rarely used fields that follow it."""

    key: str
    is_open: bool


Item = Entry | Heading | Adder | Fold


def lookup(message: Message, path: FieldPath) -> tuple[Any, bool]:
    """A field's value, which is a list if it is repeated, and whether it is set."""
    value: Any = message
    is_set = True
    if isinstance(message, LayerParameter) and path and path[0] not in message.DESCRIPTOR.fields_by_name:
        value = read_custom_block(message, fields_of(message.DESCRIPTOR)[str(path[0])])[0]
    for step in path:
        if isinstance(step, str):
            field = value.DESCRIPTOR.fields_by_name[step]
            is_set = bool(getattr(value, step)) if field.is_repeated else value.HasField(step)
            value = list(getattr(value, step)) if field.is_repeated else getattr(value, step)
        elif is_set := step < len(value):
            value = value[step]
        else:
            value = GetMessageClass(field.message_type)() if field.message_type else ""
    return value, is_set


def choices_of(field: FieldDescriptor) -> tuple[str, ...]:
    return tuple(field.enum_type.values_by_name) if field.enum_type else _CHOICES.get(field.full_name, ())


def entry(path: FieldPath, field: FieldDescriptor, label: str = "", depth: int = 0, help: str = "") -> Entry:
    return Entry(path, label or field.name, help or field_help(field).text, field, choices_of(field), depth)


def title_of(name: str) -> str:
    return name.removesuffix("_param").replace("_", " ").capitalize()


class Outline:
    """Lists the fields of one or more messages of a kind. A rare field that is set is never folded away."""

    def __init__(self, messages: Sequence[Message], open_folds: set[str]) -> None:
        self.messages, self.open_folds = messages, open_folds

    def is_set(self, path: FieldPath) -> bool:
        return any(lookup(message, path)[1] for message in self.messages)

    def count(self, path: FieldPath) -> int:
        return min(len(lookup(message, path)[0]) for message in self.messages)

    def fold(self, key: str, items: Iterable[Item]) -> list[Item]:
        rare, is_open = list(items), key in self.open_folds
        return [Fold(key, is_open), *(rare if is_open else ())] if rare else []

    def split(
        self, path: FieldPath, fields: Iterable[FieldDescriptor], depth: int = 0
    ) -> tuple[list[Item], list[Item]]:
        """The common items and the rare ones."""
        common: list[Item] = []
        rare: list[Item] = []
        for field in sorted(fields, key=lambda field: (*_FIRST, field.name).index(field.name)):
            text, is_rare = field_help(field)
            if text:
                here = (*path, field.name)
                (rare if is_rare and not self.is_set(here) else common).extend(self.items(here, field, depth))
        return common, rare

    def items(self, path: FieldPath, field: FieldDescriptor, depth: int = 0) -> Iterator[Item]:
        if field.message_type is None:
            yield entry(path, field, depth=depth)
        elif not field.is_repeated:
            yield from self._block(path, field, field.name, depth)
        else:
            count = self.count(path)
            for position in range(count):
                yield Heading(f"{field.name} {position + 1}", (*path, position), True, depth)
                yield from self._fields((*path, position), field.message_type, depth + 1)
            yield Adder(f"Add {field.name}", (*path, count), depth)

    def _block(self, path: FieldPath, field: FieldDescriptor, name: str, depth: int) -> Iterator[Item]:
        """A filler or a shape is shown as its one main field, under the block's name."""
        schema = field.message_type
        assert schema is not None
        if main := {"FillerParameter": "type", "BlobShape": "dim"}.get(schema.name):
            inner = schema.fields_by_name[main]
            yield entry((*path, main), inner, name, depth, f"{field_help(field).text} {field_help(inner).text}")
        else:
            yield Heading(name, path, depth=depth)
        yield from self._fields(path, schema, depth + 1, but=main)

    def _fields(self, path: FieldPath, schema: Descriptor, depth: int, but: str | None = None) -> Iterator[Item]:
        fields = [field for field in schema.fields if field.name != but]
        if schema.name == "FillerParameter":
            by_name, is_unfolded = schema.fields_by_name, path[0] in self.open_folds
            used = _FILLER_SETTINGS.get(lookup(self.messages[0], (*path, "type"))[0], ())
            shown = {"type", *(name for name in used if is_unfolded or not field_help(by_name[name]).is_rare)}
            fields = [field for field in fields if field.name in shown or self.is_set((*path, field.name))]
        for field in fields:
            yield from self.items((*path, field.name), field, depth)


def fork_items(node: Node | None, schema: Descriptor) -> list[Item]:
    """The fields in a syntax tree that the schema lacks."""
    found = list(_fork_entries(node, schema, ())) if node else []
    items: list[Item] = []
    last = None
    for each in found:
        parent = ".".join([step for step in each.path if isinstance(step, str)][:-1])
        if each.help == _MISSPELT_HELP:
            title = f"Misspelt in {parent}" if parent else "Misspelt"
        else:
            title = f"{parent or 'Fields'} from a fork"
        if title != last:
            items.append(Heading(last := title, ("fork", *each.path)))
        items.append(each)
    return items


def _fork_entries(node: Node, schema: Descriptor | None, path: FieldPath, help: str = _FORK_HELP) -> Iterator[Entry]:
    for name in dict.fromkeys(child.name for child in node.children or ()):
        field = fields_of(schema).get(name) if schema else None
        children = node.named(name)
        about = _MISSPELT_HELP if schema and not field and meant_field(name, schema) else help
        for position, child in enumerate(children):
            here = (*path, name, position)
            if child.children is not None:
                yield from _fork_entries(child, field.message_type if field else None, here, about)
            elif field is None:
                yield Entry(here, f"{name} {position + 1}" if len(children) > 1 else name, about, None)
