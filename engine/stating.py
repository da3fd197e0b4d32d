"""One node's shapes and operations, given the shapes of its bottoms."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..proto.errors import BlobwireError
from .analysis import checked_shapes
from .buffer import Shape
from .graph import Link, Node
from .layer import Parameter
from .operations import Operation
from .problems import LayerError, format_shape
from .program import Program
from .tensor import Tensor, Variable


class blaming:
    """Names the layer in its errors. A generator would cost more than a small layer's pass."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, LayerError):
            raise BlobwireError(f'Layer "{self.node.name}": {error}') from error


def reshape_node(node: Node, tops: Sequence[Shape] | None = None) -> Sequence[Parameter]:
    """Give the tops their shapes, and return what the parameters should be."""
    with blaming(node):
        usual, parameters = checked_shapes(node.layer, [link.data.shape for link in node.bottoms])
    for link, shape in zip(node.tops, usual if tops is None else tops, strict=False):
        resized = link.diff.shape != shape or link.diff.version == 0
        link.data.resize(shape)
        link.diff.resize(shape)
        if link.loss_weight and resized:
            link.diff.write(link.loss_weight)  # as in Caffe, the weight seeds the backward pass
    return parameters


def state_node(
    node: Node, shapes: Sequence[Shape] | None, *, force_backward: bool
) -> tuple[list[Operation], list[Operation]]:
    """Reshape it, with `shapes` for its tops if they are given, and return its forward and backward operations."""
    _check_parameters(node, reshape_node(node, shapes))
    bottoms, tops = [_variable(link) for link in node.bottoms], [_variable(link) for link in node.tops]
    node.layer.params = [
        Variable(
            Tensor.of(each.blob.data_buffer).reshape(*parameter.shape),
            Tensor.of(each.blob.diff_buffer).reshape(*parameter.shape),
            parameter.learned and (force_backward or each.lr_mult != 0),
        )
        for parameter, each in zip(node.parameters, node.learnables, strict=True)
    ]
    forward, backward = Program(), Program()
    with blaming(node):
        node.layer.forward(forward, bottoms, tops)
        if node.needs_backward:
            node.layer.backward(backward, tops, bottoms)
    return forward.operations, backward.operations


def _check_parameters(node: Node, needed: Sequence[Parameter]) -> None:
    for parameter, had, each in zip(needed, node.parameters, node.learnables, strict=False):
        if parameter.shape != had.shape or math.prod(had.shape) != each.blob.count:
            raise BlobwireError(
                f'Layer "{node.name}": an input of {format_shape(node.bottoms[0].data.shape)} needs weights of '
                f"{format_shape(parameter.shape)}, but they are {format_shape(each.blob.shape)}."
            )


def _variable(link: Link) -> Variable:
    return Variable(Tensor.of(link.data), Tensor.of(link.diff), link.wants_gradient)
