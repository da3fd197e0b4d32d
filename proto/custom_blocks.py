"""The `..._param` blocks of custom layers, which the schema lacks. A message carries such a block as text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from .messages import LayerParameter
from .syntax import Node

_TYPES = {
    float: FieldDescriptorProto.TYPE_FLOAT,
    int: FieldDescriptorProto.TYPE_INT32,
    bool: FieldDescriptorProto.TYPE_BOOL,
    str: FieldDescriptorProto.TYPE_STRING,
}

_blocks: dict[str, FieldDescriptor] = {}
help_texts: dict[str, str] = {}  # by a field's full name


class Setting(NamedTuple):
    name: str
    type: type  # float, int, bool or str
    is_list: bool
    choices: tuple[str, ...]
    default: Any  # None if it must be given
    help: str


def describe_block(name: str, settings: Sequence[Setting]) -> FieldDescriptor:
    """The block as the only field of a message of its own."""
    file = FileDescriptorProto(name=name, package=name)
    block = file.message_type.add(name="Settings")
    for number, setting in enumerate(settings, 1):
        field = block.field.add(name=setting.name, number=number, type=_TYPES[setting.type])
        field.label = field.LABEL_REPEATED if setting.is_list else field.LABEL_OPTIONAL
        if setting.choices:  # in a message of their own, so that two settings can offer the same word
            choices = file.message_type.add(name=f"Choices{number}").enum_type.add(name="_")
            for value, choice in enumerate(setting.choices):
                choices.value.add(name=choice, number=value)
            field.type, field.type_name = field.TYPE_ENUM, f"Choices{number}._"
        if setting.default is not None and not setting.is_list:
            field.default_value = str(setting.default).lower() if setting.type is bool else str(setting.default)
        help_texts[f"{name}.Settings.{setting.name}"] = setting.help or "A setting of this layer."
    file.message_type.add(name="Layer").field.add(name=name, number=1, type_name="Settings")
    return DescriptorPool().AddSerializedFile(file.SerializeToString()).message_types_by_name["Layer"].fields[0]


def offer_block(block: FieldDescriptor) -> None:
    """Make it known to editors."""
    _blocks[block.name] = block


def withdraw_blocks(names: Sequence[str]) -> None:
    for name in names:
        _blocks.pop(name, None)


def fields_of(schema: Descriptor) -> Mapping[str, FieldDescriptor]:
    """A message's fields by name. Those of a layer include the custom blocks on offer."""
    if _blocks and schema is LayerParameter.DESCRIPTOR:
        return {**schema.fields_by_name, **_blocks}
    return schema.fields_by_name


def holder_of(block: FieldDescriptor) -> Any:
    assert block.containing_type is not None
    return GetMessageClass(block.containing_type)()


def is_named_after(block: str, layer_type: str) -> bool:
    """As roi_pooling_param is after ROIPooling, and norm_param after Normalize."""
    stem = block.removesuffix("_param").replace("_", "").lower()
    return block.endswith("_param") and bool(stem) and layer_type.replace("_", "").lower().startswith(stem)


def block_lines(node: Node) -> list[str]:
    """A block without its comments and layout."""
    if node.children is None:
        return [f"{node.name}: {node.value}"] if node.value else []
    return [f"{node.name} {{", *(f"  {line}" for child in node.children for line in block_lines(child)), "}"]
