"""From syntax trees to protobuf messages, noting every field that does not fit the schema."""

from dataclasses import replace

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message

from .custom_blocks import block_lines, holder_of, is_named_after
from .field_edits import FieldEditor, Style
from .limits import MAX_MISTAKES
from .messages import LayerParameter, PoolingParameter
from .parser import parse_block
from .syntax import FieldPath, Flaw, Node, Parsed, Repair, Splice, cited, excerpt
from .tokens import STRING
from .values import BadValue, Raw, closest, is_windows_path, quote, read_value

_ANY_BOOL = PoolingParameter.DESCRIPTOR.fields_by_name["global_pooling"]


def fill(root: Message, parsed: Parsed) -> list[Flaw]:
    """Merge a block's field into `root`, skipping what is wrong, and return all of the block's flaws."""
    reader = _Reader(parsed)
    reader.read_fields([(root, Node("", 0, 0, 0, 0, children=parsed.nodes))], ())
    return sorted(reader.flaws, key=lambda flaw: flaw.start)[:MAX_MISTAKES]


def read_custom_block(layer: LayerParameter, block: FieldDescriptor) -> tuple[Message, list[Flaw]]:
    """A message whose one field is the layer's custom block, as far as that could be read."""
    holder, text = holder_of(block), layer.custom_settings
    return holder, fill(holder, parse_block(text, 0)) if text.split()[:1] == [block.name] else []


def _is_own_block(node: Node, layer: Node) -> bool:
    """Whether its type has such a block is for the engine to say."""
    return node.children is not None and any(is_named_after(node.name, n.value[1:-1]) for n in layer.named("type"))


class _Reader:
    def __init__(self, parsed: Parsed) -> None:
        self.text = parsed.text
        self.flaws = list(parsed.flaws)
        self.editor = FieldEditor(self.text, Style(newline="\r\n" if "\r\n" in self.text else "\n"))

    def read_fields(self, stack: list[tuple[Message, Node]], path: FieldPath) -> None:
        message, parent = stack[-1]
        fields = message.DESCRIPTOR.fields_by_name
        counts: dict[str, int] = {}
        for node in parent.children or ():
            field = fields.get(node.name)
            if len(self.flaws) >= MAX_MISTAKES and (field is None or (node.name in counts and not field.is_repeated)):
                continue
            if field is None:
                self.read_unknown(stack, node, (*path, node.name))
                continue
            count = counts[node.name] = counts.get(node.name, 0) + 1
            here = (*path, node.name, count - 1) if field.is_repeated else (*path, node.name)
            if not field.is_repeated and count > 1:
                earlier = Repair("Keep only this one", tuple(self.editor.remove(parent, parent.named(node.name)[:-1])))
                self.note(f'"{node.name}" is given twice.', node, here, earlier if node.children is None else None)
            elif not field.is_repeated and node.listed:
                self.note(f'"{node.name}" takes one value, not a list.', node, here)
            if field.message_type and node.children is not None:
                child = getattr(message, node.name).add() if field.is_repeated else getattr(message, node.name)
                child.SetInParent()
                self.read_fields([*stack, (child, node)], here)
            else:
                self.read_scalar(message, field, node, here)

    def read_scalar(self, message: Message, field: FieldDescriptor, node: Node, path: FieldPath) -> None:
        if node.children is not None:
            self.note(f'"{node.name}" takes a value, not a block.', node, path)
            return
        if not node.value:  # the parser has said so
            return
        if field.message_type:
            self.note(f'"{node.name}" needs a block in braces.', node, path)
            return
        unclosed = any(flaw.start == node.value_start for flaw in self.flaws[:20])
        try:
            value = read_value(field, node.value.rstrip() + node.value[0] if unclosed else node.value)
        except BadValue as error:
            if not unclosed:
                repair = _rewrite(node, error.instead) if error.instead else None
                self.flaws.append(Flaw(str(error), node.value_start, node.value_end, "value", path, repair))
            if field.type != field.TYPE_STRING or not error.instead:
                return
            value = node.value  # a name without its quotes still says where the wire goes
        if "\\" in node.value and STRING.fullmatch(node.value) and is_windows_path(node.name, node.value[1:-1]):
            said = f'Caffe reads the backslashes in "{node.name}" as escapes. Forward slashes work everywhere.'
            repair = _rewrite(node, quote(value))._replace(label="Use forward slashes")
            self.flaws.append(Flaw(said, node.value_start, node.value_end, "portability", path, repair))
        if field.is_repeated:
            getattr(message, field.name).append(value)
        else:
            setattr(message, field.name, value)

    def read_unknown(self, stack: list[tuple[Message, Node]], node: Node, path: FieldPath) -> None:
        message, parent = stack[-1]
        if node.name == "ceil_mode" and isinstance(message, PoolingParameter):
            try:
                message.round_mode = message.CEIL if read_value(_ANY_BOOL, node.value) else message.FLOOR
            except BadValue:
                self.note(f'"ceil_mode" needs true or false, not {cited(node.value)}.', node, path)
            return
        if isinstance(message, LayerParameter) and not message.custom_settings and _is_own_block(node, parent):
            message.custom_settings = "\n".join(block_lines(node)).encode(errors="replace").decode()
            return
        if node.name in ("bottom", "top") and len(stack) == 3 and node.value:
            self.read_misplaced(stack, node, path)
            return
        said = f'Caffe has no field "{excerpt(node.name)}"' + (f' in "{parent.name}".' if parent.name else ".")
        repair = Repair(f"Remove {excerpt(node.name)}", tuple(self.editor.remove(parent, [node])))
        if meant := meant_field(node.name, message.DESCRIPTOR):
            said += f' Did you mean "{meant}"?'
            repair = Repair(f"Write {meant}", (Splice(node.start, node.start + len(node.name), meant),))
        self.note(said, node, path, repair)
        self.flaws[-1] = replace(self.flaws[-1], kind="unknown")

    def read_misplaced(self, stack: list[tuple[Message, Node]], node: Node, path: FieldPath) -> None:
        """A bottom or top inside a parameter block is read as the layer's, so that the layer stays wired."""
        (layer, layer_node), (_, parent) = stack[1:]
        field = layer.DESCRIPTOR.fields_by_name.get(node.name)
        if field is not None:
            self.read_scalar(layer, field, node, path)
        strays = [child for child in parent.children or () if child.name in ("bottom", "top") and child.value]
        if node is not strays[0]:
            return
        splices = self.editor.remove(parent, strays)
        for name in ("bottom", "top"):
            if values := [Raw(stray.value) for stray in strays if stray.name == name]:
                splices += self.editor.insert(layer_node, name, None, values)
        names = " and ".join(dict.fromkeys(f'"{stray.name}"' for stray in strays))
        said = f'{names} must be in the layer itself, not inside "{parent.name}".'
        self.note(said, node, path, Repair(f"Move out of {parent.name}", tuple(splices)))
        self.flaws[-1] = replace(self.flaws[-1], kind="misplaced")

    def note(self, message: str, node: Node, path: FieldPath, repair: Repair | None = None) -> None:
        self.flaws.append(Flaw(message, node.start, node.start + len(node.name), "value", path, repair))


def _rewrite(node: Node, written: str) -> Repair:
    return Repair(f"Write {excerpt(written)}", (Splice(node.value_start, node.value_end, written),))


def meant_field(name: str, schema: Descriptor) -> str | None:
    """The field of which an unknown name looks like a misspelling. Forks have many blocks with similar names."""
    return None if name.endswith("_param") else closest(name, schema.fields_by_name, 0.85)
