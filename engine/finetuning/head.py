"""Giving a trained net new classes, and choosing which of its layers go on learning."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter, NetStateRule
from ...proto.net_document import NetDocument
from ..analysis import Analysis, analyse
from ..checks.across_layers import more_outputs
from ..checks.wiring import unused_name
from ..fillers import fills_with_zeros
from ..layers import layer_types
from ..layers.labelled import LabelledLayer
from ..recognition.deploy import is_loss
from ..reports import Top
from ..state import net_state

_FILLED = ("InnerProduct", "Convolution", "Deconvolution")
Change = tuple[int, tuple, Any]


def find_heads(net: NetDocument) -> list[int]:
    if not (heads := heads_of(net)):
        raise BlobwireError("The net has no head: it does not end in an InnerProduct or a Convolution layer.")
    return heads


def heads_of(net: NetDocument, labels: Sequence[str] | None = None) -> list[int]:
    """The layers that compute the classes' scores. A net with side classifiers has several.

    With `labels`, only those that are scored against one of these blobs.
    """
    heads: dict[int, None] = {}
    for phase in ("TRAIN", "TEST"):
        analysis = analyse(net.message.layer, net_state(net.message, phase), lambda layer: None)
        for scores in _scores(analysis, labels):
            fix = scores and more_outputs(analysis, scores, 1)
            heads |= {net.layers[edit.index or 0].id: None for edit in (fix.edits if fix else ())}
    return list(heads)


def _scores(analysis: Analysis, labels: Sequence[str] | None) -> Sequence[Top | None]:
    readers = [report for report in analysis.layers.values() if isinstance(report.layer, LabelledLayer)]
    if labels is not None:
        return [each.sources[0] for each in readers if set(each.spec.bottom[1:2]).intersection(labels)]
    readers = [each for each in readers if each.spec.bottom[1:2] == readers[-1].spec.bottom[1:2]]
    readers = readers or [report for report in analysis.layers.values() if report.spec.type == "Softmax"][-1:]
    return [each.sources[0] for each in readers if each.sources] or [*analysis.latest.values()][-1:]


def with_outputs(net: NetDocument, heads: Sequence[int], count: int) -> NetDocument:
    return net.set_in_layers((head, (_block(net.layer(head)), "num_output"), count) for head in heads)


def outputs_of(layer: LayerParameter) -> int:
    return int(getattr(layer, _block(layer)).num_output)


def _block(layer: LayerParameter) -> str:
    return layer_types()[layer.type].blocks[0]


def replace_head(net: NetDocument, classes: int, stored: Collection[str] = ()) -> NetDocument:
    """Each head becomes a new layer, under a name that is not `stored`, so that it starts afresh in Caffe too."""
    for layer_id in find_heads(net):
        layer, index = net.layer(layer_id), net.index[layer_id]
        name = unused_name(f"{layer.name}_new", {*stored, *(each.name for each in net.message.layer)})
        changes: list[Change] = [(layer_id, ("name",), name), (layer_id, (_block(layer), "num_output"), classes)]
        changes += [(layer_id, ("param", position, "name"), None) for position in range(len(layer.param))]
        net = freeze(net.set_in_layers(changes + _random_filler(layer_id, layer)), {layer_id: 0}, frozen=False)
        net = net.remove_layers([layer_id]).insert_layers(index, [net.layer_text(layer_id)])
    return net


def with_fillers(net: NetDocument) -> NetDocument:
    """A deploy net has none, so any layer that gets no weights would start at zero and never learn."""
    return net.set_in_layers(change for each in net.layers for change in _random_filler(each.id, each.message))


def _random_filler(layer_id: int, layer: LayerParameter) -> list[Change]:
    if layer.type in _FILLED and fills_with_zeros(getattr(layer, _block(layer)).weight_filler):
        return [(layer_id, (_block(layer), "weight_filler"), {"type": "xavier"})]
    return []


def with_loss(net: NetDocument, labels: str) -> NetDocument:
    """A deploy net's last Softmax becomes a loss and an accuracy."""
    last = next((each for each in reversed(net.layers) if each.message.type == "Softmax"), None)
    layers = net.message.layer
    if last is None or any(is_loss(layer) or set(last.message.top).intersection(layer.bottom) for layer in layers):
        return net
    taken = {name for layer in layers for name in (layer.name, *layer.top)}
    bottoms, names = [*last.message.bottom[:1], labels], [unused_name(name, taken) for name in ("accuracy", "loss")]
    accuracy = LayerParameter(name=names[0], type="Accuracy", bottom=bottoms, top=names[:1])
    accuracy.include.append(NetStateRule(phase="TEST"))
    loss = LayerParameter(name=names[1], type="SoftmaxWithLoss", bottom=bottoms, top=names[1:])
    return net.remove_layers([last.id]).insert_layers(net.index[last.id], [accuracy, loss])


def is_frozen(layer: LayerParameter, parameters: int) -> bool:
    if layer.type == "BatchNorm":
        return layer.batch_norm_param.use_global_stats
    return len(layer.param) >= parameters > 0 and not any(spec.lr_mult for spec in layer.param)


def freeze(net: NetDocument, parameters: Mapping[int, int], *, frozen: bool = True) -> NetDocument:
    """`parameters` has the layers, with the number of parameters of each. BatchNorm keeps its statistics."""
    changes: list[Change] = []
    for layer_id, count in parameters.items():
        layer = net.layer(layer_id)
        if layer.type == "BatchNorm":
            changes.append((layer_id, ("batch_norm_param", "use_global_stats"), frozen or None))
        elif frozen:
            changes += [(layer_id, ("param", position, "lr_mult"), 0) for position in range(count)]
        elif all(
            [field.name for field, _ in spec.ListFields()] == ["lr_mult"] and not spec.lr_mult for spec in layer.param
        ):
            changes.append((layer_id, ("param",), None))
        else:
            changes += [
                (layer_id, ("param", n, "lr_mult"), 1) for n, spec in enumerate(layer.param) if not spec.lr_mult
            ]
    return net.set_in_layers(changes)
