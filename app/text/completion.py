"""What may be typed at a place in a prototxt, according to the schema."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from ...engine.layers import layer_types
from ...proto.custom_blocks import fields_of
from ...proto.field_help import field_help
from ...proto.tokens import TOKEN
from ...proto.values import quote
from ..forms.outline import choices_of

_PREFIX = re.compile(r'"[^"\n]*\Z|\w*\Z')
_STRINGS_AND_COMMENTS = re.compile(r'"(?:[^"\\]|\\.)*"|(?P<comment>#|//)')


class Suggestion(NamedTuple):
    name: str
    text: str  # replaces the prefix
    help: str = ""


def suggestions(before: str, schema: Descriptor, blobs: Iterable[str] = ()) -> tuple[str, list[Suggestion]]:
    """The part of a word or string that is already typed, and its completions. `before` starts at the top level."""
    line = before.rpartition("\n")[2]
    closed = list(_STRINGS_AND_COMMENTS.finditer(line))
    match = _PREFIX.search(line, closed[-1].end() if closed else 0)
    if match is None or any(each["comment"] for each in closed):
        return "", []
    prefix = match[0]
    inside, name = _place(before[: len(before) - len(prefix)], schema)
    if inside is None:
        return prefix, []
    if name is None:
        fields = [field for field in fields_of(inside).values() if field_help(field).text or _is_block(field)]
        found = [Suggestion(f.name, f.name + (" {" if f.message_type else ": "), field_help(f).text) for f in fields]
    else:
        field = inside.fields_by_name.get(name)
        found = _values(field, blobs) if field else []
    typed = prefix.lstrip('"').lower()
    return prefix, [each for each in found if each.name.lower().startswith(typed) and (name or '"' not in prefix)]


def _is_block(field: FieldDescriptor) -> bool:
    return field.name == "layer" or field.name.endswith("_param")


def _place(text: str, schema: Descriptor) -> tuple[Descriptor | None, str | None]:
    """The message that the end of the text is in, and the field whose value comes next, if any."""
    stack: list[Descriptor | None] = [schema]
    word, wants_value = "", False
    for token in TOKEN.finditer(text):
        mark = token["mark"]
        if mark in ("{", "<"):
            field = fields_of(stack[-1]).get(word) if stack[-1] else None
            stack.append(field.message_type if field else None)
        elif mark in ("}", ">") and len(stack) > 1:
            stack.pop()
        elif token["word"] and not wants_value:
            word = token["word"]
        if token.lastgroup != "end":
            wants_value = mark == ":"
    return stack[-1], word if wants_value else None


def _values(field: FieldDescriptor, blobs: Iterable[str]) -> list[Suggestion]:
    names: Iterable[str] = ("true", "false") if field.type == field.TYPE_BOOL else choices_of(field)
    if field.full_name == "caffe.LayerParameter.type":
        names = sorted(layer_types())
    elif field.name in ("bottom", "top"):
        names = blobs
    return [Suggestion(name, quote(name) if field.type == field.TYPE_STRING else name) for name in names]
