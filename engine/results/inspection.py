"""What each layer makes of a picture, and which parts of the picture decide the answer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ...proto.messages import TEST, LayerParameter, NetParameter
from ..buffer import Floats
from ..graph import Node
from ..net import Net
from ..recognition.classifier import Classifier, Prediction


class Inspection(NamedTuple):
    prediction: Prediction
    activations: Floats | None  # the layer's first top without the batch axis; None if it plays no part in the answer
    saliency: Floats | None  # height x width, from 0 to 1: how much each pixel moves the answer's score
    class_map: Floats | None  # Grad-CAM, from 0 to 1, of a layer whose output has a height and a width


class Inspector:
    """Runs the classifier's net once more, on the same weights, with every layer's output kept."""

    def __init__(self, classifier: Classifier, device: str = "cpu") -> None:
        self.classifier, self._device = classifier, device
        self._nets: dict[bool, Net] = {}

    def inspect(self, prediction: Prediction, layer: str, *, gradients: bool = True) -> Inspection:
        """`prediction` must be the classifier's latest."""
        net, first = self._net(gradients), self.classifier.net
        net.forward({net.inputs[0]: first.blobs[first.inputs[0]].data_buffer.read()})
        node = next((node for node in reversed(net.nodes) if node.name == layer), None)
        activations = _sample(node.tops[0].data.read()).copy() if node else None
        if not gradients:
            return Inspection(prediction, activations, None, None)
        self._send_back(net, prediction.label)
        saliency = _unit(np.abs(net.blobs[net.inputs[0]].diff_buffer.read()[0]).max(axis=0))
        return Inspection(prediction, activations, saliency, _class_map(node) if node else None)

    def _net(self, gradients: bool) -> Net:
        if gradients not in self._nets:
            model = self.classifier.net
            definition = NetParameter(layer=_unrolled(model.definition.layer), force_backward=gradients)
            self._nets[gradients] = net = Net(definition, TEST, folder=model.folder, device=self._device, fill=False)
            net.share_with(model)
        return self._nets[gradients]

    @staticmethod
    def _send_back(net: Net, label: int) -> None:
        """From the score before any Softmax, since a probability near 1 has next to no gradient."""
        last = net.nodes[-1]
        is_squashed = last.layer.spec.type in ("Softmax", "Sigmoid")
        scores = (last.bottoms if is_squashed else last.tops)[0].diff
        scores.write(np.arange(scores.count).reshape(scores.shape) == label)
        net.passes.backward(range(len(net.nodes) - is_squashed))


def _unrolled(layers: Sequence[LayerParameter]) -> list[LayerParameter]:
    """Every top gets a name of its own, so that a layer that works in place does not hide the one before it."""
    latest: dict[str, str] = {}
    copies = [deepcopy(layer) for layer in layers]
    for index, layer in enumerate(copies):
        layer.bottom[:] = [latest[name] for name in layer.bottom]
        latest |= {name: f"{index}:{name}" for name in layer.top}
        layer.top[:] = [latest[name] for name in layer.top]
    return copies


def _sample(values: Floats) -> Floats:
    return values[0] if values.shape[:1] == (1,) and values.ndim > 1 else np.atleast_1d(values)


def _class_map(node: Node) -> Floats | None:
    """The maps, each weighted by its mean gradient (Selvaraju and others, 2017)."""
    maps, gradients = _sample(node.tops[0].data.read()), _sample(node.tops[0].diff.read())
    if maps.ndim != 3 or maps[0].size == 1:
        return None
    return _unit(np.maximum((maps * gradients.mean(axis=(1, 2), keepdims=True)).sum(axis=0), 0))


def _unit(values: Floats) -> Floats:
    return values / (values.max() or 1)
