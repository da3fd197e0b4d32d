"""Upgrade the text of a net with old `layers` blocks, keeping its comments and the fields of forks."""

from .blocks import Block, read_block
from .errors import BlobwireError
from .field_edits import FieldEditor
from .messages import LayerParameter, NetParameter
from .net_document import NetDocument
from .syntax import FieldPath, Splice, apply_splices
from .upgrade import TRANSFORM_FIELDS, V1_DATA_PARAMS, V1_PARAM_FIELDS
from .values import quote


def upgraded_document(document: NetDocument) -> NetDocument:
    """The same net in today's format. Layers keep their identities."""
    if not document.is_legacy:
        return document
    texts = {
        layer.id: _upgraded_text(document, layer.block, layer.message)
        for layer in document.layers
        if layer.block and layer.block.name == "layers"
    }
    padding = [block.id for block in document.blocks if block.layer is not None and block.id not in document.index]
    return document.replace_layers(texts).remove_layers(padding)


def as_opened(document: NetDocument) -> NetDocument:
    """Upgraded, unless syntax errors are in the way. Then it opens as it is, to be repaired in the text."""
    try:
        return upgraded_document(document)
    except BlobwireError:
        return document


def _upgraded_text(document: NetDocument, block: Block, layer: LayerParameter) -> str:
    node = block.nodes[0]
    if node.named("layer"):  # V0 shares too little with today's format to be edited in place
        return block.text[: node.start] + document.format_layer(layer).rstrip() + block.text[node.end :]
    editor = FieldEditor(block.text, document.style)
    splices = [Splice(node.start, node.start + len(node.name), "layer")]
    for written in node.named("type"):
        # The types of forks are not in the schema, so they keep their spelling.
        splices.append(Splice(written.value_start, written.value_end, quote(layer.type or written.value.strip("\"'"))))
    splices += editor.remove(node, [child for child in node.children or () if child.name in V1_PARAM_FIELDS])
    moved: dict[FieldPath, object] = {("param",): list(layer.param)}
    for data in node.named(V1_DATA_PARAMS.get(layer.type, "")):
        old = [child for child in data.children or () if child.name in TRANSFORM_FIELDS]
        splices += editor.remove(data, old)
        moved |= {("transform_param", child.name): getattr(layer.transform_param, child.name) for child in old}
    text = apply_splices(block.text, splices)
    for path, value in moved.items():
        node = read_block(text, 0, NetParameter).nodes[0]
        text = apply_splices(text, FieldEditor(text, document.style).set(node, LayerParameter.DESCRIPTOR, path, value))
    return text
