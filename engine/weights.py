"""Moving a net's parameters to and from caffemodel messages, matched by layer name."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..proto import binary
from ..proto.errors import BlobwireError
from ..proto.messages import BlobProto, LayerParameter, NetParameter
from .buffer import Shape
from .graph import Node
from .problems import counted, format_shape


@dataclass
class LoadReport:
    """Layers with parameters, by name."""

    loaded: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # in the net but not in the file, so left as they were
    unused: list[str] = field(default_factory=list)  # in the file but not in the net


def fits(stored: BlobProto, shape: Shape) -> bool:
    """Old files give four sizes, padded with ones on the left."""
    if any(stored.HasField(name) for name in ("num", "channels", "height", "width")):
        return (stored.num, stored.channels, stored.height, stored.width) == (1,) * (4 - len(shape)) + shape
    return tuple(stored.shape.dim) == shape


def load_parameters(nodes: Sequence[Node], layers: Iterable[LayerParameter], origin: str) -> LoadReport:
    """All or nothing. Layers that share a name are paired in order."""
    stored: dict[str, deque[LayerParameter]] = defaultdict(deque)
    for layer in layers:
        if layer.blobs:
            stored[layer.name].append(layer)
    report, pairs = LoadReport(), []
    for node in (node for node in nodes if node.learnables):
        if not stored[node.name]:
            report.missing.append(node.name)
            continue
        blobs = stored[node.name].popleft().blobs
        _check_fit(node, blobs, origin)
        report.loaded.append(node.name)
        pairs += zip(node.learnables, blobs, strict=True)
    report.unused = [layer.name for layers in stored.values() for layer in layers]
    if report.missing and not report.loaded:
        raise BlobwireError(
            f"{origin} has weights for none of this net's layers. "
            f"The net has {_some(report.missing)}; the file has {_some(report.unused)}."
        )
    for learnable, blob in pairs:
        learnable.blob.data_buffer.write(binary.blob_to_array(blob).reshape(learnable.blob.shape))
    return report


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (" and more" if len(names) > 5 else "") or "none"


def _check_fit(node: Node, blobs: Sequence[BlobProto], origin: str) -> None:
    advice = "To start this layer afresh, rename it."
    if len(blobs) != len(node.parameters):
        needs = counted(len(node.parameters), "parameter")
        raise BlobwireError(f'Layer "{node.name}" has {needs}, but {origin} has {len(blobs)} for it. {advice}')
    for blob, parameter in zip(blobs, node.parameters, strict=True):
        if not fits(blob, parameter.shape):
            raise BlobwireError(
                f'Layer "{node.name}" needs a parameter of {format_shape(parameter.shape)}, '
                f"but {origin} has {format_shape(binary.blob_to_array(blob).shape)}. {advice}"
            )


def parameters_to_proto(name: str, nodes: Sequence[Node], *, diff: bool) -> NetParameter:
    net = NetParameter(name=name)
    for node in nodes:
        layer = net.layer.add()
        layer.CopyFrom(node.layer.spec)
        layer.phase = node.layer.phase  # type: ignore[assignment]
        layer.bottom[:] = [link.name for link in node.bottoms]
        del layer.blobs[:]
        for parameter, each in zip(node.parameters, node.learnables, strict=True):
            data = each.blob.data_buffer.read().reshape(parameter.shape)
            gradient = each.blob.diff_buffer.read().reshape(parameter.shape) if diff else None
            binary.store_array(layer.blobs.add(), data, gradient)
    return net
