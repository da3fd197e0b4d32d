"""Small text edits inside one message: set, add or clear a field, in the style of the text around it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from .custom_blocks import fields_of
from .errors import BlobwireError
from .syntax import FieldPath, Node, Splice
from .values import BadValue, format_value, read_value

# New fields go where Caffe's own files have them; the rest follow in the order they are added.
_USUAL_ORDER = ("name", "type", "bottom", "top", "loss_weight", "include", "exclude", "param", "transform_param")
_INDENT = re.compile(r"[ \t]*")
_LINE_END = re.compile(r"[ \t]*((?:#|//)[^\r\n]*)?(?=\r?\n|\Z)")


class Style(NamedTuple):
    indent: str = "  "
    newline: str = "\n"


def field_path(path: str | Sequence[str | int]) -> FieldPath:
    """("param", 0, "lr_mult") from "param[0].lr_mult", "param.0.lr_mult" or itself."""
    if isinstance(path, str):
        return tuple(int(step) if step.isdigit() else step for step in re.findall(r"\w+", path))
    return tuple(path)


def format_field(name: str, field: FieldDescriptor | None, value: Any, indent: str) -> Iterator[str]:
    """The lines for a scalar, a message, a dict of fields, or a list of any of them."""
    if _is_list(value):
        for item in value:
            yield from format_field(name, field, item, indent)
    elif isinstance(value, Message | Mapping):
        fields = field.message_type.fields_by_name if field and field.message_type else {}
        yield f"{name} {{"
        for child, item in _items(value):
            yield from (indent + line for line in format_field(child, fields.get(child), item, indent))
        yield "}"
    elif name == "custom_settings" and value:
        yield from (re.sub("^(  )+", lambda spaces: indent * (len(spaces[0]) // 2), line) for line in value.split("\n"))
    elif value is not None:
        yield f"{name}: {format_value(field, value)}"


def _items(value: Message | Mapping[str, Any]) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return list(value.items())
    items = [(field.name, item) for field, item in value.ListFields()]
    return sorted(items, key=lambda item: _rank(item[0])) if value.DESCRIPTOR.name == "LayerParameter" else items


def _rank(name: str) -> int:
    return _USUAL_ORDER.index(name) if name in _USUAL_ORDER else len(_USUAL_ORDER)


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


class FieldEditor:
    """Works out the splices that change fields of a parsed text. The root node of a whole file has no name."""

    def __init__(self, text: str, style: Style) -> None:
        self.text = text
        self.style = style

    def set(self, parent: Node, schema: Descriptor | None, path: FieldPath, value: Any) -> list[Splice]:
        """See `Document.set`."""
        name, rest = str(path[0]), path[1:]
        field = fields_of(schema).get(name) if schema else None
        nodes = parent.named(name)
        if rest and isinstance(rest[0], int):
            index, rest = rest[0], rest[1:]
        elif rest or (field and not field.is_repeated and value is not None):
            index = max(len(nodes) - 1, 0)
        else:
            return self._set_all(parent, nodes, name, field, value)
        if index >= len(nodes):
            if value is None:
                return []
            if index > len(nodes) and not rest:
                raise BlobwireError(f'"{name}" has only {len(nodes)} values, so number {index + 1} cannot be set.')
            return self.insert(parent, name, field, [*[{}] * (index - len(nodes)), _nested(rest, value)])
        node = nodes[index]
        if not rest:
            return self.remove(parent, [node]) if value is None else self._replace(node, field, value)
        if node.children is None:
            return [] if value is None else self._replace(node, field, _nested(rest, value))
        return self.set(node, field.message_type if field else None, rest, value)

    def _set_all(
        self, parent: Node, nodes: list[Node], name: str, field: FieldDescriptor | None, value: Any
    ) -> list[Splice]:
        values = [] if value is None else list(value) if _is_list(value) else [value]
        splices = self.remove(parent, nodes[len(values) :])
        for node, item in zip(nodes, values, strict=False):
            splices += self._replace(node, field, item)
        if values[len(nodes) :]:
            splices += self.insert(parent, name, field, values[len(nodes) :])
        return splices

    def _replace(self, node: Node, field: FieldDescriptor | None, value: Any) -> list[Splice]:
        if not isinstance(value, Message | Mapping):
            written = format_value(field, value)
            if _same_value(field, node.value, written):
                return []
            if node.listed or (node.value and node.children is None):
                return [Splice(node.value_start, node.value_end, written)]
        text = self._join(list(format_field(node.name, field, value, self.style.indent)), self._indent_of(node))
        if node.listed:
            return [Splice(node.value_start, node.value_end, text.removeprefix(f"{node.name} "))]
        return [Splice(node.start, node.value_end, text)]

    def insert(self, parent: Node, name: str, field: FieldDescriptor | None, value: Any) -> list[Splice]:
        """Add occurrences of a field after those that there are."""
        lines = list(format_field(name, field, value, self.style.indent))
        newline = self.style.newline
        anchor = self._anchor(parent, name)
        if anchor is None and not parent.name:
            position = parent.children[0].start if parent.children else len(self.text)
            gap = newline if self.text[:position].rpartition("\n")[2].strip() else ""
            return [Splice(position, position, gap + self._join(lines, "") + newline)]
        position = anchor.end if anchor else parent.value_start + 1
        outer = self._indent_of(parent) if parent.name else ""
        indent = self._indent_of(anchor) if anchor else None
        if indent is None and outer is not None:
            indent = outer + self.style.indent if parent.name else ""
        line_end = _LINE_END.match(self.text, position)
        if line_end and indent is not None:
            return [Splice(line_end.end(), line_end.end(), newline + indent + self._join(lines, indent))]
        if not parent.children and not line_end and outer is not None and indent is not None:
            text = newline + indent + self._join(lines, indent) + newline + outer
            return [Splice(position, self._skip_spaces(position), text)]
        return [Splice(position, position, " " + self._join(lines, None))]

    def _anchor(self, parent: Node, name: str) -> Node | None:
        children = [child for child in parent.children or () if child.closed]
        if same := [child for child in children if child.name == name]:
            return same[-1]
        if parent.name == "layer" and name in _USUAL_ORDER:
            children = [child for child in children if _rank(child.name) < _rank(name)]
        elif not parent.name:
            layers = (index for index, child in enumerate(children) if child.name in ("layer", "layers"))
            children = [] if name == "name" else children[: next(layers, None)]
        return children[-1] if children else None

    def remove(self, parent: Node, nodes: list[Node]) -> list[Splice]:
        """Take out some children, with their lines where nothing else is on them. Comments stay."""
        splices = []
        doomed = {id(node) for node in nodes}
        fields: dict[int, list[Node]] = {node.start: [] for node in nodes}  # the items of a list share their start
        for child in parent.children or ():
            fields.get(child.start, []).append(child)
        for start, items in fields.items():
            if kept := [place for place, item in enumerate(items) if id(item) not in doomed]:
                for item, after in pairwise(items[: kept[-1] + 1]):
                    splices += [Splice(item.value_start, after.value_start, "")] if id(item) in doomed else []
                splices.append(Splice(items[kept[-1]].value_end, items[-1].value_end, ""))
                continue
            end, indent = items[0].end, self._indent_of(items[0])
            line_end = _LINE_END.match(self.text, end)
            if indent is not None and line_end and not line_end[1]:
                splices.append(Splice(start - len(indent), self.text.find("\n", end) + 1 or len(self.text), ""))
            else:
                splices.append(Splice(start, self._skip_spaces(end), ""))
        return splices

    def _skip_spaces(self, position: int) -> int:
        match = _INDENT.match(self.text, position)
        return match.end() if match else position

    def _indent_of(self, node: Node) -> str | None:
        """The space before a node, or None if it does not begin its line."""
        before = self.text[self.text.rfind("\n", 0, node.start) + 1 : node.start]
        return None if before.strip() else before

    def _join(self, lines: list[str], indent: str | None) -> str:
        if indent is None:
            return " ".join(line.strip() for line in lines)
        return (self.style.newline + indent).join(lines)


def _nested(path: FieldPath, value: Any) -> Any:
    """The dicts and lists that hold `value` at `path`."""
    for step in reversed(path):
        value = [*[{}] * step, value] if isinstance(step, int) else {step: value}
    return value


def _same_value(field: FieldDescriptor | None, old: str, new: str) -> bool:
    # `1.` stays as it is written when it is set to 1.
    try:
        return old == new or (
            field is not None and "\\" not in old and read_value(field, old) == read_value(field, new)
        )
    except BadValue:
        return False
