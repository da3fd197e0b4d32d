"""Help for the schema's fields, taken from the comments in caffe.proto."""

import functools
from pathlib import Path
from typing import NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

from .custom_blocks import help_texts


class FieldHelp(NamedTuple):
    text: str = ""
    is_rare: bool = True


def field_help(field: FieldDescriptor) -> FieldHelp:
    """The text is empty for a field that users do not set."""
    if field.full_name in help_texts:
        return FieldHelp(help_texts[field.full_name], is_rare=False)
    return _by_full_name().get(field.full_name, FieldHelp())


@functools.cache
def _by_full_name() -> dict[str, FieldHelp]:
    file = FileDescriptorSet.FromString(Path(__file__).with_name("caffe.desc").read_bytes()).file[0]
    found = {}
    for location in file.source_code_info.location:
        match tuple(location.path):
            case (FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER, owner, DescriptorProto.FIELD_FIELD_NUMBER, position):
                message = file.message_type[owner]
                found[f"{file.package}.{message.name}.{message.field[position].name}"] = FieldHelp(
                    " ".join(location.leading_comments.split()), location.trailing_comments.strip() == "rare"
                )
    return found
