"""A net's prototxt as a list of layers, each with an identity that survives edits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from .blocks import Block, read_block
from .document import Diagnostic, Document, Field, Span, nearest
from .errors import BlobwireError
from .field_edits import FieldEditor, field_path, format_field
from .messages import LayerParameter, NetParameter, PoolingParameter, V1LayerParameter
from .parser import parse_block
from .syntax import FieldPath, Node, apply_splices
from .upgrade import input_layer, is_padding, upgrade_layers, upgrade_net, with_frozen_statistics

HEADER_ID = 0
"""The identity of the Input layer that an `input:` header stands for."""

_HEADER_FIELDS = ("input", "input_dim", "input_shape")
_LAYER_FIELD = NetParameter.DESCRIPTOR.fields_by_name["layer"]


class DocumentLayer(NamedTuple):
    id: int
    message: LayerParameter
    block: Block | None  # None for the `input:` header


class NetDocument(Document[NetParameter]):
    """`layers[i]` is `message.layer[i]`. A layer's message is the same object until its text changes."""

    kind = NetParameter
    what = "net"

    @cached_property
    def is_legacy(self) -> bool:
        """Whether it has old `layers` blocks, which are read, but must be upgraded before they are edited."""
        return any(isinstance(block.layer, V1LayerParameter) for block in self.blocks)

    @property
    def layers(self) -> list[DocumentLayer]:
        return self._layers[0]

    @cached_property
    def upgraded_layers(self) -> list[LayerParameter]:
        """Equal to `message.layer`, without the time that copying every layer takes."""
        return [with_frozen_statistics(layer.message) for layer in self.layers]

    @cached_property
    def message(self) -> NetParameter:
        net = NetParameter()
        net.CopyFrom(self.header)
        for name in _HEADER_FIELDS:
            net.ClearField(name)
        net.layer.extend(self.upgraded_layers)
        return net

    @cached_property
    def index(self) -> dict[int, int]:
        """The place in `layers` of each identity."""
        return {layer.id: index for index, layer in enumerate(self.layers)}

    def layer(self, layer_id: int) -> LayerParameter:
        return self.layers[self.index[layer_id]].message

    def _in_context(self, diagnostic: Diagnostic) -> Diagnostic:
        """An unknown field often belongs to a fork's layer, whose type says more than the field does."""
        if diagnostic.kind != "unknown" or diagnostic.layer_id not in self.index:
            return diagnostic
        layer = self.layer(diagnostic.layer_id)
        return replace(diagnostic, message=f'{diagnostic.message} It is in the {layer.type} layer "{layer.name}".')

    def layer_node(self, layer_id: int) -> Node | None:
        """The layer's syntax tree, which also holds the fields that the schema lacks."""
        block = self.layers[self.index[layer_id]].block
        return block.nodes[0] if block else None

    def layer_text(self, layer_id: int) -> str:
        """The layer as it is written, with the comments above it."""
        _, message, block = self.layers[self.index[layer_id]]
        return block.text if block else self.format_layer(message)

    def locate_in_layer(self, layer_id: int, field: Field = ()) -> Span:
        """Where a layer's field is written, or else the nearest block around it, which may be the whole layer."""
        path = field_path(field)
        if layer_id == HEADER_ID:
            return self.locate("input_dim" if "input_param" in path else ()) or self.locate("input") or self.span(0, 0)
        position = self._positions[layer_id]
        node, offset = nearest(self.blocks[position].nodes[0], path), self._starts[position]
        return self.span(offset + node.start, offset + node.end)

    def layer_at(self, offset: int) -> int | None:
        """The layer whose text, or the comment above it, holds an offset."""
        for block, end in zip(self.blocks, self._starts[1:], strict=True):
            if offset < end or block is self.blocks[-1]:
                layer_id = HEADER_ID if block.name in _HEADER_FIELDS else block.id
                return layer_id if layer_id in self.index else None
        return None

    def format_layer(self, layer: LayerParameter) -> str:
        lines = format_field("layer", _LAYER_FIELD, layer, self.style.indent)
        return "".join(line + self.style.newline for line in lines)

    def set_in_layer(self, layer_id: int, field: Field, value: Any) -> Self:
        """Set a field of a layer, such as "convolution_param.num_output" or "bottom[1]". See `Document.set`."""
        return self.set_in_layers([(layer_id, field, value)])

    def set_in_layers(self, changes: Iterable[tuple[int, Field, Any]]) -> Self:
        """Make several changes in turn. An `input:` header that cannot hold one becomes an Input layer."""
        changed: dict[int, Block] = {}
        header = []
        for layer_id, field, value in changes:
            if layer_id == HEADER_ID and layer_id not in self._positions:
                header.append((field_path(field), value))
            else:
                block = changed.get(layer_id) or self.blocks[self._positions[layer_id]]
                changed[layer_id] = self._set_in_block(block, field_path(field), value)
        document = self._from_blocks(changed.get(block.id, block) for block in self.blocks) if changed else self
        for path, value in header:
            document = document._set_in_header(path, value)
        return document

    def insert_layers(self, index: int, layers: Sequence[LayerParameter | str]) -> Self:
        """Add layers, as messages or the text of one block each, so that the first becomes `layers[index]`."""
        if index == 0 and self._has_header:
            return self.without_header().insert_layers(index, layers)
        texts = (layer if isinstance(layer, str) else self.format_layer(layer) for layer in layers)
        lines = (re.split(r"\r?\n", text.rstrip("\r\n")) for text in texts)
        new = [block for each in lines for block in self._parse((), self.style.newline.join([*each, ""]))]
        if index < len(self.layers):
            position = self._positions[self.layers[index].id]
        else:
            position = 1 + max((i for i, block in enumerate(self.blocks) if block.nodes), default=len(self.blocks))
        return self._from_blocks([*self.blocks[:position], *new, *self.blocks[position:]])

    def remove_layers(self, layer_ids: Iterable[int]) -> Self:
        doomed = set(layer_ids)
        names = _HEADER_FIELDS if HEADER_ID in doomed else ()
        return self._from_blocks(block for block in self.blocks if block.id not in doomed and block.name not in names)

    def reorder_layers(self, layer_ids: Sequence[int]) -> Self:
        """Put all the layers in this order. Their comments move with them."""
        if list(layer_ids) == list(self.index):
            return self
        if self._has_header and layer_ids[0] != HEADER_ID:
            return self.without_header().reorder_layers(layer_ids)
        moved = (self.blocks[self._positions[layer_id]] for layer_id in layer_ids if layer_id in self._positions)
        return self._from_blocks(next(moved) if block.id in self.index else block for block in self.blocks)

    def replace_layers(self, texts: Mapping[int, str]) -> Self:
        """Give layers new text, keeping their identities."""
        return self._from_blocks(
            self._rewritten(block, texts[block.id]) if block.id in texts else block for block in self.blocks
        )

    def without_header(self) -> Self:
        """The same net with an Input layer in place of its `input:` header."""
        if not self._has_header:
            return self
        layer = replace(read_block(self.layer_text(HEADER_ID), 0, self.kind), id=HEADER_ID)
        blocks = [block for block in self.blocks if block.name not in _HEADER_FIELDS]
        first = next((index for index, block in enumerate(blocks) if block.layer is not None), len(blocks))
        return self._from_blocks([*blocks[:first], layer, *blocks[first:]])

    @property
    def _has_header(self) -> bool:
        return bool(self.layers) and self.layers[0].block is None

    def _is_layer(self, block: Block) -> bool:
        return block.id in self.index

    def _set_in_header(self, path: FieldPath, value: Any) -> Self:
        if self._has_header and value is not None:
            match path:
                case ("top", int(index)) if index < len(self.written.input):
                    return self.set(("input", index), value)
                case ("input_param", "shape", int(index), "dim", *rest) if index < len(self.written.input_shape):
                    return self.set(("input_shape", index, "dim", *rest), value)
                case ("input_param", "shape", int(index), "dim", int(axis)) if axis < 4:
                    return self.set(("input_dim", 4 * index + axis), value)
                case ("input_param", "shape", int(index), "dim") if isinstance(value, Sequence) and len(value) == 4:
                    dims = list(self.written.input_dim)
                    dims[4 * index : 4 * index + 4] = value
                    return self.set("input_dim", dims)
        return self.without_header().set_in_layer(HEADER_ID, path, value)

    def _set_in_block(self, block: Block, path: FieldPath, value: Any) -> Block:
        if path[0] in ("bottom", "top"):
            for flaw in [flaw for flaw in block.flaws if flaw.kind == "misplaced"][:1]:
                block = self._rewritten(block, apply_splices(block.text, flaw.repair.splices if flaw.repair else ()))
        node = block.nodes[0]
        if path == ("pooling_param", "round_mode") and node.find(("pooling_param", "ceil_mode")):
            path, value = (path[0], "ceil_mode"), None if value is None else value in ("CEIL", PoolingParameter.CEIL)
        splices = FieldEditor(block.text, self.style).set(node, LayerParameter.DESCRIPTOR, path, value)
        return self._rewritten(block, apply_splices(block.text, splices)) if splices else block

    def _rewritten(self, block: Block, text: str) -> Block:
        fresh = read_block(text, 0, self.kind)
        if fresh.layer is None or text[len(fresh.text) :].strip():
            raise BlobwireError("That change would break the layer's text. Edit it in the text pane instead.")
        return replace(fresh, id=block.id)

    def _from_blocks(self, blocks: Iterable[Block]) -> Self:
        """A document of rearranged blocks. One that ended the file without a line break gets one."""
        joined = list(blocks)
        for index, block in enumerate(joined[:-1]):
            if not block.text.endswith("\n") and not self._follows(block, joined[index + 1]):
                ended = read_block(block.text + self.style.newline, 0, self.kind)
                joined[index] = replace(ended, id=block.id)
        document = type(self)(blocks=joined)
        document._refuse_merged_blocks()
        return document

    def _refuse_merged_blocks(self) -> None:
        """Where a broken block ends depends on its neighbours, so that rearranging could make it swallow one."""
        broken = [index for index, block in enumerate(self.blocks) for flaw in block.flaws if flaw.kind == "syntax"]
        for index in sorted({*broken, *(after - 1 for after in broken if after)}):
            if parse_block(self.text, self._starts[index]).text.strip() != self.blocks[index].text.strip():
                raise BlobwireError("A syntax error in the net's text is in the way of that change. Repair it first.")

    def _follows(self, block: Block, after: Block) -> bool:
        position = self._positions.get(block.id)
        return position is not None and self._positions.get(after.id) == position + 1

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {block.id: position for position, block in enumerate(self.blocks)}

    @cached_property
    def header(self) -> NetParameter:
        """Everything but the layers."""
        net = NetParameter()
        for block in self.blocks:
            if block.layer is None:
                net.MergeFrom(block.message)  # type: ignore[arg-type]
        return net

    @cached_property
    def _layers(self) -> tuple[list[DocumentLayer], list[Diagnostic]]:
        refusals = []
        header = self.header
        try:
            inputs = input_layer(header)
        except BlobwireError as error:
            inputs = LayerParameter(name="input", type="Input", top=header.input)
            refusals.append(replace(self._refusal(error, "input"), layer_id=HEADER_ID))
        layers = [DocumentLayer(HEADER_ID, inputs, None)] if inputs and HEADER_ID not in self._positions else []
        old = [block.layer for block in self.blocks if isinstance(block.layer, V1LayerParameter)]
        try:
            upgraded = iter(upgrade_layers(old))
            if old:
                upgrade_net(self.written)
        except BlobwireError as error:
            refusals.append(self._refusal(error, "layers"))
            upgraded = (_upgrade_alone(layer) for layer in old if not is_padding(layer))
        for block in self.blocks:
            if isinstance(block.layer, LayerParameter):
                layers.append(DocumentLayer(block.id, block.layer, block))
            elif block.layer is not None and not is_padding(block.layer):
                layers.append(DocumentLayer(block.id, next(upgraded), block))
        return layers, refusals[:1]

    @property
    def _upgrade_refusals(self) -> list[Diagnostic]:
        return self._layers[1]


def _upgrade_alone(layer: V1LayerParameter) -> LayerParameter:
    try:
        return upgrade_layers([layer])[0]
    except BlobwireError:
        return LayerParameter(name=layer.layer.name, type=layer.layer.type, bottom=layer.bottom, top=layer.top)
