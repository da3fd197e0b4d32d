"""Moving a net's parameters to and from caffemodel files and messages, matched by layer name."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..proto import binary
from ..proto.errors import BlobwireError
from ..proto.messages import BlobProto, LayerParameter, NetParameter
from . import hdf5_snapshots
from .buffer import Shape
from .graph import Learnable, Node
from .hdf5_snapshots import Stored, StoredLayer
from .problems import counted, format_shape


@dataclass
class LoadReport:
    """Layers with parameters, by name."""

    loaded: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # in the net but not in the file, so left as they were
    unused: list[str] = field(default_factory=list)  # in the file but not in the net


def require_weights(missing: Sequence[str]) -> None:
    """Layers that kept their initial values would give answers that only look right."""
    if missing:
        names = ", ".join(f'"{name}"' for name in missing)
        raise BlobwireError(f"There are no trained weights for {names}. Weights are matched by layer name.")


def load_file(nodes: Sequence[Node], path: Path) -> LoadReport:
    return load_parameters(nodes, read_stored(path), str(path))


def read_stored(path: Path) -> Sequence[LayerParameter | StoredLayer]:
    """The layers of a caffemodel of any age, binary or HDF5."""
    return hdf5_snapshots.read_weights(path) if hdf5_snapshots.is_hdf5(path) else binary.read_weights(path).layer


def read_stored_net(path: Path) -> NetParameter:
    """Empty for an HDF5 file, which holds only the values."""
    return NetParameter() if hdf5_snapshots.is_hdf5(path) else binary.read_weights(path)


def stored_array(stored: Stored) -> np.ndarray:
    return binary.blob_to_array(stored) if isinstance(stored, BlobProto) else stored


def stored_shape(stored: Stored) -> Shape:
    if not isinstance(stored, BlobProto):
        return stored.shape
    if binary.has_legacy_shape(stored):
        return stored.num, stored.channels, stored.height, stored.width
    return tuple(stored.shape.dim)


def fits(stored: Stored, shape: Shape) -> bool:
    """Old files give four sizes, padded with ones on the left."""
    padding = 4 - len(shape) if isinstance(stored, BlobProto) and binary.has_legacy_shape(stored) else 0
    return stored_shape(stored) == (1,) * padding + shape and _count(stored) == math.prod(shape)


def _count(stored: Stored) -> int:
    return len(stored.double_data or stored.data) if isinstance(stored, BlobProto) else stored.size


def load_parameters(nodes: Sequence[Node], layers: Iterable[LayerParameter | StoredLayer], origin: str) -> LoadReport:
    """All or nothing. Layers that share a name are paired in order."""
    stored: dict[str, deque[LayerParameter | StoredLayer]] = defaultdict(deque)
    for layer in layers:
        if layer.blobs:
            stored[layer.name].append(layer)
    found: dict[Learnable, Stored] = {}
    learning = [node for node in nodes if node.learnables]
    for node in learning:
        if stored[node.name]:
            found.update(list(_pairs(node, stored[node.name].popleft().blobs, found, origin)))
    report = LoadReport(unused=[layer.name for layers in stored.values() for layer in layers])
    for node in learning:
        (report.loaded if all(each in found for each in node.learnables) else report.missing).append(node.name)
    if report.missing and not found:
        raise BlobwireError(
            f"{origin} has weights for none of this net's layers. "
            f"The net has {_some(report.missing)}; the file has {_some(report.unused)}."
        )
    for learnable, blob in found.items():
        learnable.blob.data_buffer.write(stored_array(blob).reshape(learnable.blob.shape))
    return report


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (" and more" if len(names) > 5 else "") or "none"


def _pairs(
    node: Node, blobs: Sequence[Stored], earlier: dict[Learnable, Stored], origin: str
) -> Iterator[tuple[Learnable, Stored]]:
    """A parameter that an earlier layer shares with this one need not be stored again."""
    advice = "To start this layer afresh, rename it."
    if len(blobs) > len(node.learnables) or any(each not in earlier for each in node.learnables[len(blobs) :]):
        needs = counted(len(node.parameters), "parameter")
        raise BlobwireError(f'Layer "{node.name}" has {needs}, but {origin} has {len(blobs)} for it. {advice}')
    for blob, parameter, learnable in zip(blobs, node.parameters, node.learnables, strict=False):
        shape = stored_shape(blob)
        if fits(blob, parameter.shape):
            yield learnable, blob
        elif _count(blob) == math.prod(shape):
            raise BlobwireError(
                f'Layer "{node.name}" needs a parameter of {format_shape(parameter.shape)}, '
                f"but {origin} has {format_shape(shape)}. {advice}"
            )
        elif _count(blob) or learnable not in earlier:
            raise BlobwireError(
                f'{origin} is damaged: a parameter of layer "{node.name}" is {format_shape(shape)}, '
                f"but holds {counted(_count(blob), 'value')}."
            )


def caffemodel_parts(name: str, nodes: Sequence[Node], *, diff: bool) -> binary.Parts:
    parts: binary.Parts = [NetParameter(name=name).SerializeToString()]
    for node in nodes:
        layer = deepcopy(node.layer.spec)
        layer.phase = node.layer.phase  # type: ignore[assignment]
        layer.bottom[:] = [link.name for link in node.bottoms]
        del layer.blobs[:]
        content: binary.Parts = [layer.SerializeToString()]
        for parameter, each in zip(node.parameters, node.learnables, strict=True):
            data = each.blob.data_buffer.read().reshape(parameter.shape)
            gradient = each.blob.diff_buffer.read() if diff else None
            content += binary.field_parts(LayerParameter, "blobs", binary.blob_parts(data, gradient))
        parts += binary.field_parts(NetParameter, "layer", content)
    return parts
