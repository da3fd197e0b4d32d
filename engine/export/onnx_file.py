"""Writing an ONNX file, and trying it in ONNX Runtime."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from ...proto import files
from ...proto.errors import BlobwireError
from ..buffer import Shape
from ..graph import Link, Node
from ..net import Net
from ..progress import Progress
from .comparison import compare, probe_pictures, probe_values
from .deployment import Deployment
from .onnx_graph import FLOAT, OPSET, UINT8, FixedSizeError, Free, Graph, Sizes, Step
from .onnx_layers import WRITERS
from .onnx_preprocessing import write_picture, write_transform
from .report import Report

PICTURE = "image"
_IR_VERSION = 8
_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less room for the graph
_AXIS_NAMES = {0: "batch", 2: "height", 3: "width"}

Shapes = dict[str, Shape]


def write_onnx(deployment: Deployment, path: Path, labels: Sequence[str] | None, progress: Progress) -> Report:
    net = deployment.net
    if unknown := [node for node in net.nodes if not node.layer.is_input and node.layer.spec.type not in WRITERS]:
        raise BlobwireError("\n".join(_refusal(node, "ONNX has no such operation") for node in unknown))
    if sum(4 * each.blob.count for node in net.nodes for each in node.learnables) > _MOST_BYTES:
        raise BlobwireError("The weights are larger than 2 GB, the limit of an ONNX file.")
    declared = deployment.input_shapes
    translation = _freest_translation(deployment)
    model = translation.model
    if labels:
        model.metadata_props.add(key="labels", value=json.dumps(list(labels)))
    trials = [declared] if translation.other == declared else [translation.other, declared]
    with files.atomic_write(path) as temporary:
        temporary.write_bytes(content := model.SerializeToString())
        content += translation.other_blobs_as_outputs()
        _try(deployment, content, translation.blobs, trials[:1])
        del content
        difference = _try(deployment, str(temporary), {name: name for name in deployment.outputs}, trials)
        progress("Finishing", 0, 0)  # the last chance to cancel
    notes = []
    if any(node.layer.state() is not None for node in net.nodes):
        notes.append("Each call starts from a zero state. To carry the state over, set expose_hidden.")
    inputs, outputs = ([_describe(port) for port in side] for side in (model.graph.input, model.graph.output))
    return Report(path, inputs, outputs, "ONNX Runtime", difference, notes)


def _refusal(node: Node, reason: object) -> str:
    return f'Layer "{node.name}" ({node.layer.spec.type}) cannot be exported to ONNX: {reason}.'


def _freest_translation(deployment: Deployment) -> Translation:
    """Leave the batch and the image's size open if every layer allows it, or else only the batch, or nothing."""
    declared = deployment.input_shapes
    for other in _other_shapes(deployment):
        try:
            return Translation(deployment, declared, other)
        except FixedSizeError:
            continue
    return Translation(deployment, declared, declared)


def _other_shapes(deployment: Deployment) -> Iterator[Shapes]:
    """Images grow by multiples of 32, which keeps branches with different strides in step."""
    declared = deployment.input_shapes
    if declared and all(declared.values()):
        batches = {name: (1 if shape[0] > 1 else 2, *shape[1:]) for name, shape in declared.items()}
        if deployment.preprocessing is None and all(len(shape) == 4 for shape in declared.values()):
            yield {name: (n, c, height + 64, width + 96) for name, (n, c, height, width) in batches.items()}
        yield batches


def _link_shapes(net: Net, inputs: Shapes) -> dict[Link, Shape]:
    for name, shape in inputs.items():
        net.blobs[name].reshape(*shape)
    try:
        net.reshape()
    except BlobwireError as error:
        raise FixedSizeError from error
    return {link: link.data.shape for node in net.nodes for link in node.tops}


class Translation:
    """A deployment as an ONNX model, in which the sizes that differ between two sets of input shapes are left open."""

    def __init__(self, deployment: Deployment, declared: Shapes, other: Shapes) -> None:
        self.deployment, self.other = deployment, other
        net, outputs = deployment.net, deployment.outputs
        varied, self._shapes = _link_shapes(net, other), _link_shapes(net, declared)
        self._sizes: dict[Link, Sizes] = {
            link: tuple(a if a == b else Free(a, b) for a, b in zip(shape, varied[link], strict=True))
            for link, shape in self._shapes.items()
        }
        self._axis_names: dict[Free, str] = {}
        self._graph = graph = Graph(outputs)
        self._values: dict[Link, str] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        for node in net.nodes:
            graph.scope = node.name
            values = [self._input(link) for link in node.tops] if node.layer.is_input else self._layer(node)
            self._values.update(zip(node.tops, values, strict=True))
        last = {link.name: link for link in self._values}
        self.blobs = {name: self._values[link] for name, link in last.items() if name not in outputs}
        uses = Counter(self._values[link] for link in last.values())
        for name in outputs:
            graph.publish(value := self._values[last[name]], name, keep=uses[value] > 1)
        self.blobs |= {name: name for name in outputs}
        ports = [self._port(name, self._sizes[last[name]]) for name in outputs]
        self.model = onnx.helper.make_model(
            onnx.helper.make_graph(graph.nodes, net.name or "net", self._inputs, ports, graph.constants),
            opset_imports=[onnx.helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION, producer_name="Blobwire",
        )  # fmt: skip

    def _input(self, link: Link) -> str:
        deployment, graph, sizes = self.deployment, self._graph, self._sizes[link]
        for axis, size in enumerate(sizes):
            if isinstance(size, Free):
                self._axis_names.setdefault(
                    size, _AXIS_NAMES[axis] + (f"_{link.name}" if axis and self._inputs else "")
                )
        if deployment.preprocessing is None or self._inputs:
            self._inputs.append(self._port(graph.name(link.name), sizes))
            return self._inputs[-1].name
        stored, graph.scope = deployment.preprocessing.stored, "preprocessing"
        if deployment.reads_pictures:
            dims = [self._dim(sizes[0], ""), "height", "width", 3][: 3 if stored[0] == 1 else 4]
            self._inputs.append(onnx.helper.make_tensor_value_info(graph.name(PICTURE), UINT8, dims))
            x = write_picture(graph, self._inputs[0].name, stored)
        else:
            self._inputs.append(self._port(x := graph.name(link.name), (sizes[0], *stored)))
        return write_transform(graph, x, stored, deployment.transformer)

    def _layer(self, node: Node) -> Sequence[str]:
        pairs = zip(node.parameters, node.learnables, strict=True)
        step = Step(
            self._graph,
            node.layer,
            [self._values[link] for link in node.bottoms],
            [self._shapes[link] for link in node.bottoms],
            [self._sizes[link] for link in node.bottoms],
            [self._sizes[link] for link in node.tops],
            [each.blob.data_buffer.read().reshape(parameter.shape) for parameter, each in pairs],
        )
        try:
            values = WRITERS[node.layer.spec.type](step)
        except BlobwireError as error:
            raise BlobwireError(_refusal(node, error)) from error
        return [values] if isinstance(values, str) else values

    def _dim(self, size: int | Free, name: str) -> int | str:
        return self._axis_names.setdefault(size, name) if isinstance(size, Free) else size

    def _port(self, name: str, sizes: Sizes) -> onnx.ValueInfoProto:
        dims = [self._dim(size, f"{name}_{_AXIS_NAMES.get(axis, axis)}") for axis, size in enumerate(sizes)]
        if name in self.deployment.outputs and self.deployment.net.passes.is_dynamic:
            dims[:1] = [f"{name}_items"][: len(dims)]
        return onnx.helper.make_tensor_value_info(name, FLOAT, dims)

    def other_blobs_as_outputs(self) -> bytes:
        """To be appended to the model, since messages that follow each other merge."""
        more = sorted(set(self.blobs.values()).difference(self.deployment.outputs))
        outputs = onnx.GraphProto(output=[onnx.helper.make_tensor_value_info(name, FLOAT, None) for name in more])
        return onnx.ModelProto(graph=outputs).SerializeToString()


def _try(deployment: Deployment, model: str | bytes, values: dict[str, str], trials: Sequence[Shapes]) -> float:
    """Run the model on inputs of each set of shapes. `values` has the model's name for each blob to compare."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise BlobwireError(f"Nothing was exported, because ONNX Runtime refuses the result: {error}") from error
    differences = []
    for shapes in trials:
        ours, theirs = _probes(deployment, shapes)
        expected = deployment.answers(ours)
        feed = {port.name: array for port, array in zip(session.get_inputs(), theirs, strict=True)}
        try:
            found = dict(zip(values, session.run(list(values.values()), feed), strict=True))
        except Exception as error:
            raise BlobwireError(f"Nothing was exported, because ONNX Runtime cannot run the result: {error}") from error
        differences.append(compare(deployment.net, expected, found, list(values)))
    return max(differences)


def _probes(deployment: Deployment, shapes: Shapes) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
    """The same inputs for the engine and for the model."""
    ours: dict[str, np.ndarray] = {name: probe_values(shape, seed) for seed, (name, shape) in enumerate(shapes.items())}
    theirs = list(ours.values())
    if deployment.preprocessing is not None:
        stored, count = deployment.preprocessing.stored, len(theirs[0])
        if deployment.reads_pictures:
            samples = probe_pictures(count, stored, 0)
            theirs[0] = samples[:, 0] if stored[0] == 1 else np.moveaxis(samples[:, ::-1], 1, -1)
        else:
            theirs[0] = samples = probe_values((count, *stored), 0)
        ours[deployment.net.inputs[0]] = deployment.prepared(samples)
    return ours, theirs


def _describe(port: onnx.ValueInfoProto) -> str:
    kind = port.type.tensor_type
    sizes = " × ".join(dim.dim_param or str(dim.dim_value) for dim in kind.shape.dim) or "one value"
    if kind.elem_type == FLOAT:
        return f"{port.name}: float32, {sizes}"
    return f"{port.name}: uint8, {sizes} ({'RGB' if len(kind.shape.dim) == 4 else 'grey'} pictures of any size)"
