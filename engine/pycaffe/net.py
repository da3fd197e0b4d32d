"""`caffe.Net`"""

from __future__ import annotations

import numbers
import os
import weakref
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import net as library
from ..blob import Blob
from ..buffer import Floats
from ..custom.running import CodeLayer
from ..custom.user_classes import BlobList, UserLayer
from ..graph import Node
from ..layers.memory_data import MemoryData
from ..log import log
from ..runs.net_log import log_net
from .runtime import CaffeError, as_caffe_errors, settings, start_log

FileName = str | bytes | os.PathLike
Arrays = dict[str, np.ndarray]
Callback = Callable[[int], object]


def path_of(name: FileName) -> Path:
    return Path(os.fsdecode(name))


class BlobVec(BlobList):
    def __setitem__(self, position: Any, source: Any) -> None:
        """Scripts move weights between nets so. The net keeps its own blob, which takes the values."""
        if self[position].shape != source.shape:
            raise CaffeError(f"A parameter of {self[position].shape} cannot be replaced by one of {source.shape}.")
        self[position].data_buffer.write(source.data_buffer.read())


def _face(node: Node) -> UserLayer:
    if isinstance(node.layer, CodeLayer):
        return node.layer.instance
    layer = UserLayer()
    layer.type, layer.blobs = node.layer.type_name, BlobVec(each.blob for each in node.learnables)
    return layer


class Net:
    """Net(network_file, phase, level=0, stages=None, weights=None), or Net(network_file, weights, phase)."""

    def __init__(
        self, network_file: FileName, phase: Any, level: Any = None, stages: Iterable[str] | None = None,
        weights: FileName | None = None,
    ) -> None:  # fmt: skip
        if not isinstance(phase, numbers.Integral):
            weights, phase, level = phase, level, 0
        if not isinstance(phase, numbers.Integral):
            raise TypeError("A net needs a phase, caffe.TRAIN or caffe.TEST: Net(network_file, weights, caffe.TEST).")
        start_log()
        with as_caffe_errors():
            net = library.Net(
                path_of(network_file), int(phase), level=level or 0, stages=stages or (),
                random=settings.random, device=settings.device,
            )  # fmt: skip
        self._adopt(net)
        log_net(net)
        if weights is not None:
            self.copy_from(weights)

    @classmethod
    def over(cls, net: library.Net) -> Self:
        face = cls.__new__(cls)
        face._adopt(net)
        return face

    def _adopt(self, net: library.Net) -> None:
        self._net = net
        weakref.finalize(self, net.close)
        nodes = net.nodes
        self.layers = [_face(node) for node in nodes]
        self._layer_names = [node.name for node in nodes]
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self.params = OrderedDict(
            (node.name, layer.blobs) for node, layer in zip(nodes, self.layers, strict=True) if node.learnables
        )
        self.blobs = OrderedDict(net.blobs)
        self._blob_names, self._blobs = list(net.blobs), list(net.blobs.values())
        self.blob_loss_weights = OrderedDict((name, links[-1].loss_weight) for name, links in net.passes.chains.items())
        self._blob_loss_weights = list(self.blob_loss_weights.values())
        self.top_names = OrderedDict((node.name, [link.name for link in node.tops]) for node in nodes)
        self.bottom_names = OrderedDict((node.name, [link.name for link in node.bottoms]) for node in nodes)
        self.inputs, self.outputs = list(net.inputs), list(net.outputs)
        self._inputs, self._outputs = self._ids(net.inputs), self._ids(net.outputs)
        self._callbacks: dict[str, list[Callback]] = defaultdict(list)
        self._before_loading: Callable[[], object] = lambda: None

    def _ids(self, names: Iterable[str]) -> list[int]:
        return [self._blob_names.index(name) for name in names]

    def _top_ids(self, layer: int) -> list[int]:
        return self._ids(link.name for link in self._net.nodes[layer].tops)

    def _bottom_ids(self, layer: int) -> list[int]:
        return self._ids(link.name for link in self._net.nodes[layer].bottoms)

    def forward(
        self, blobs: Iterable[str] | None = None, start: str | None = None, end: str | None = None, **inputs: ArrayLike
    ) -> Arrays:
        """Run the layers from `start` to `end`, and return live views of the outputs and of `blobs`."""
        first, last = self._position(start, 0), self._position(end, len(self.layers) - 1)
        self._fill(inputs, "inputs", lambda blob: blob.data)
        names = [*(self.outputs if end is None else self.top_names[end]), *(blobs or ())]
        for name in names:
            self.blobs[name].data_buffer.pin()  # or the next call would have to plan again
        self._forward(first, last)
        return {name: self.blobs[name].data for name in names}

    def backward(
        self, diffs: Iterable[str] | None = None, start: str | None = None, end: str | None = None, **outputs: ArrayLike
    ) -> Arrays:
        """Run backward from `start` down to `end`, and return live views of the diffs of the inputs and of `diffs`."""
        last, first = self._position(start, len(self.layers) - 1), self._position(end, 0)
        self._fill(outputs, "outputs", lambda blob: blob.diff)
        self._backward(last, first)
        names = self.inputs if end is None else self.bottom_names[end]
        return {name: self.blobs[name].diff for name in (*names, *(diffs or ()))}

    def _position(self, name: str | None, default: int) -> int:
        if name is not None and name not in self.layer_dict:
            raise ValueError(f'The net has no layer "{name}".')
        return default if name is None else self._layer_names.index(name)

    def _fill(self, arrays: Mapping[str, Any], side: str, target: Callable[[Blob], Floats]) -> None:
        if arrays and set(arrays) != set(wanted := getattr(self, side)):
            raise CaffeError(f"The arrays are for {', '.join(arrays)}, but the net's {side} are {', '.join(wanted)}.")
        for name, array in arrays.items():
            if np.shape(array)[:1] != (shape := self.blobs[name].shape)[:1]:
                raise CaffeError(f'The array for "{name}" is {np.shape(array)}, but the batch is {shape}.')
            target(self.blobs[name])[...] = array

    def _forward(self, start: int, end: int) -> float:
        with as_caffe_errors():
            for span in self._spans(range(start, end + 1), "forward"):
                self._net.passes.forward(span, "blobs")
        return self._net.loss

    def _backward(self, start: int, end: int) -> None:
        with as_caffe_errors():
            for span in self._spans(range(end, start + 1), "backward"):
                self._net.passes.backward(span)

    def _spans(self, whole: range, direction: str) -> Iterator[range]:
        """With callbacks, each layer runs by itself."""
        before, after = self._callbacks[f"before {direction}"], self._callbacks[f"after {direction}"]
        if not (before or after):
            yield whole
            return
        for position in whole if direction == "forward" else reversed(whole):
            for callback in before:
                callback(position)
            yield range(position, position + 1)
            for callback in after:
                callback(position)

    def before_forward(self, callback: Callback) -> None:
        self._callbacks["before forward"].append(callback)

    def after_forward(self, callback: Callback) -> None:
        self._callbacks["after forward"].append(callback)

    def before_backward(self, callback: Callback) -> None:
        self._callbacks["before backward"].append(callback)

    def after_backward(self, callback: Callback) -> None:
        self._callbacks["after backward"].append(callback)

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: np.ndarray) -> Arrays:
        """As `forward`, for any number of items."""
        return _joined([_copied(self.forward(blobs, **batch)) for batch in self._batch(inputs)], inputs)

    def forward_backward_all(
        self, blobs: Iterable[str] | None = None, diffs: Iterable[str] | None = None, **arrays: np.ndarray
    ) -> tuple[Arrays, Arrays]:
        """For any number of items. `arrays` holds the inputs' data and, if wanted, the outputs' diffs."""
        outputs, gradients = [], []
        for batch in self._batch(arrays):
            outputs.append(_copied(self.forward(blobs, **{n: batch[n] for n in self.inputs if n in batch})))
            gradients.append(_copied(self.backward(diffs, **{n: batch[n] for n in self.outputs if n in batch})))
        return _joined(outputs, arrays), _joined(gradients, arrays)

    def _batch(self, arrays: Arrays) -> Iterator[dict[str, Any]]:
        """The last batch is filled up with zeros."""
        if not arrays:
            raise CaffeError(f"Give an array for each of the net's inputs: {', '.join(self.inputs)}.")
        size = self._blobs[0].shape[0]
        for start in range(0, len(next(iter(arrays.values()))), size):
            batch = {name: np.asarray(array[start : start + size]) for name, array in arrays.items()}
            yield {name: np.pad(a, [(0, size - len(a))] + [(0, 0)] * (a.ndim - 1)) for name, a in batch.items()}

    def reshape(self) -> None:
        with as_caffe_errors():
            self._net.reshape()

    def clear_param_diffs(self) -> None:
        self._net.clear_param_diffs()

    def copy_from(self, weights: FileName) -> None:
        with as_caffe_errors():
            self._before_loading()
            report = self._net.load_weights(path_of(weights))
        for name in report.unused:
            log.info("Ignoring source layer %s", name)
        if report.missing:
            log.warning("%s has no weights for %s, left as they were.", path_of(weights), ", ".join(report.missing))

    load_hdf5 = copy_from

    def share_with(self, other: Net) -> None:
        with as_caffe_errors():
            self._net.share_with(other._net)

    def save(self, filename: FileName) -> None:
        with as_caffe_errors():
            self._net.save(path_of(filename))

    def save_hdf5(self, filename: FileName) -> None:
        with as_caffe_errors():
            self._net.save(path_of(filename), hdf5=True)

    def set_input_arrays(self, data: ArrayLike, labels: ArrayLike) -> None:
        layer = next((node.layer for node in self._net.nodes if isinstance(node.layer, MemoryData)), None)
        if layer is None:
            raise CaffeError("set_input_arrays needs a net with a MemoryData layer.")
        with as_caffe_errors():
            layer.set_arrays(data, labels)

    _set_input_arrays = set_input_arrays


def _copied(arrays: Arrays) -> Arrays:
    return {name: array.copy() for name, array in arrays.items()}


def _joined(batches: Sequence[Arrays], given: Arrays) -> Arrays:
    """Without the padding. A scalar, such as a loss, gives one value for each batch."""
    count = len(next(iter(given.values())))
    names = batches[0] if batches else ()
    return {name: np.concatenate([np.atleast_1d(batch[name]) for batch in batches])[:count] for name in names}
