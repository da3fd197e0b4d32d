"""From a training net to the net that predicts."""

from collections.abc import Iterable, Sequence
from copy import deepcopy

from ...proto.errors import BlobwireError
from ...proto.messages import TEST, TRAIN, LayerParameter, NetParameter
from ..layer import Family
from ..layers import layer_types
from ..layers.labelled import APPLIED_BY_LOSS
from ..state import is_included, net_state


def _family(layer: LayerParameter) -> Family | None:
    kind = layer_types().get(layer.type)
    return kind.family if kind else None


def prediction_layers(net: NetParameter, stages: Iterable[str] = ()) -> list[LayerParameter]:
    """The layers of the TEST phase. A net that has no data there borrows the data layer of another phase or stage."""
    state = net_state(net, TEST, stages=stages)
    layers = [layer for layer in net.layer if is_included(layer, state)]
    if any(is_source(layer) for layer in layers):
        return layers
    sources = [layer for layer in net.layer if is_source(layer)]
    if not sources:
        raise BlobwireError("The net has no data layer or Input layer, so it cannot be given a picture.")
    is_training = net_state(net, TRAIN)
    return [min(sources, key=lambda layer: is_included(layer, is_training)), *layers]


def is_source(layer: LayerParameter) -> bool:
    return _family(layer) is Family.DATA and bool(layer.top) and not layer.bottom


def source_layer(layers: Sequence[LayerParameter]) -> LayerParameter:
    """The layer whose first top is the picture."""
    return next(layer for layer in layers if is_source(layer))


def is_loss(layer: LayerParameter) -> bool:
    """Or another layer that judges the prediction, such as Accuracy."""
    return _family(layer) is Family.LOSS and layer.type != "Softmax"


def input_layer(name: str, shape: Sequence[int]) -> LayerParameter:
    layer = LayerParameter(name=name, type="Input", top=[name])
    layer.input_param.shape.add().dim.extend(shape)
    return layer


def deploy_net(
    name: str, layers: Sequence[LayerParameter], shape: Sequence[int], other_sources: Sequence[LayerParameter] = ()
) -> NetParameter:
    """`layers` with an Input of `shape` for the data, the main loss as its prediction, and nothing that needs labels.

    The last layer's first top is the answer. Those of `other_sources` that it needs are kept too.
    """
    kept = [input_layer(source_layer(layers).top[0], shape), *other_sources]
    blobs = {top for layer in kept for top in layer.top}
    losses = []
    for layer in layers:
        if is_loss(layer):
            losses += [layer] if layer.bottom and layer.bottom[0] in blobs else []
        elif layer.top and not is_source(layer) and blobs.issuperset(layer.bottom):
            kept.append(_for_prediction(layer))
            blobs.update(layer.top)
    answer = kept[-1].top[0]
    if losses:
        main = max(reversed(losses), key=_importance)
        answer = main.bottom[0]
        if main.type in APPLIED_BY_LOSS:
            kept.append(_predictor(main, blobs | {layer.name for layer in kept}))
            answer = kept[-1].top[0]
    return NetParameter(name=name, layer=_needed_for(answer, kept))


def _importance(loss: LayerParameter) -> tuple[bool, float]:
    return layer_types()[loss.type].is_loss, loss.loss_weight[0] if loss.loss_weight else 1.0


def _for_prediction(layer: LayerParameter) -> LayerParameter:
    copy = deepcopy(layer)
    for field in ("include", "exclude", "loss_weight", "propagate_down", "phase"):
        copy.ClearField(field)
    return copy


def _predictor(loss: LayerParameter, taken: set[str]) -> LayerParameter:
    name = "prob"
    while name in taken:
        name += "_"
    layer = LayerParameter(name=name, type=APPLIED_BY_LOSS[loss.type], bottom=loss.bottom[:1], top=[name])
    settings = loss.infogain_loss_param if loss.type == "InfogainLoss" else loss.softmax_param
    if settings.HasField("axis"):
        layer.softmax_param.axis = settings.axis
    return layer


def _needed_for(answer: str, layers: Sequence[LayerParameter]) -> list[LayerParameter]:
    wanted, needed = {answer}, []
    for layer in reversed(layers):
        if wanted.intersection(layer.top):
            needed.append(layer)
            wanted.update(layer.bottom)
    return needed[::-1]
