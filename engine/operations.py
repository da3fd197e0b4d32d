"""The small set of operations in which layers and solvers state their work. Each backend plans and runs them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from .buffer import Shape
from .formula import Formula
from .tensor import Tensor


@dataclass(frozen=True)
class Window:
    """A sliding window, with one number for each spatial axis."""

    kernel: Shape
    stride: Shape
    pad: Shape
    dilation: Shape

    @property
    def reach(self) -> Shape:
        """How much of the input one position of the window spans."""
        return tuple(dilation * (size - 1) + 1 for size, dilation in zip(self.kernel, self.dilation, strict=True))


@dataclass(frozen=True, eq=False)
class Operation:
    outputs: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    accumulate: bool = field(default=False, kw_only=True)  # add to the outputs instead of replacing them

    @property
    def reads(self) -> tuple[Tensor, ...]:
        return self.inputs + self.outputs if self.accumulate else self.inputs


@dataclass(frozen=True, eq=False)
class Map(Operation):
    """outputs = formula(inputs), element by element. All operands have one shape."""

    formula: Formula


@dataclass(frozen=True, eq=False)
class Reduce(Operation):
    """As Map, but the outputs have stride 0 on some axes, along which the results are combined."""

    formula: Formula
    combine: Literal["sum", "max"]


@dataclass(frozen=True, eq=False)
class MatMul(Operation):
    """output = a @ b, plus a row of biases if there is a third input."""


@dataclass(frozen=True, eq=False)
class ConvolutionOperation(Operation):
    """Images are (N, C, ...), responses (N, O, ...) and filters (O, C / groups, ...)."""

    window: Window
    groups: int


class Convolve(ConvolutionOperation):
    """responses, from images, filters and perhaps biases."""


class ConvolveBack(ConvolutionOperation):
    """images, from responses and filters: the transpose of Convolve."""


class ConvolveFilters(ConvolutionOperation):
    """filters, from images and responses: Convolve's gradient with respect to them."""


@dataclass(frozen=True, eq=False)
class PoolingOperation(Operation):
    """Operands are (N, C, H, W), and windows are clipped to the image. A position is h * W + w."""

    window: Window


class MaxPool(PoolingOperation):
    """maxima and their positions, from images. The first maximum wins, and NaN never does."""


class MaxUnpool(PoolingOperation):
    """images, from values and positions: each value is added at its position, and the rest is zero."""


class SumPool(PoolingOperation):
    """sums, from images and a dense (H, W) table with a factor for each window."""


class SumUnpool(PoolingOperation):
    """images, from values and factors: the transpose of SumPool."""


@dataclass(frozen=True, eq=False)
class IndexedOperation(Operation):
    """Operands are (outer, n, inner), and indices choose along the middle axis, clipped to its range."""


class Take(IndexedOperation):
    """output[i, j, k] = table[i, indices[i, j, k], k], from table and indices."""


class Scatter(IndexedOperation):
    """table[i, indices[i, j, k], k] += values[i, j, k], from values and indices."""


@dataclass(frozen=True, eq=False)
class Host(Operation):
    """Calls `function(*outputs, *inputs)` with numpy arrays. Host operations all run, and in their given order."""

    function: Callable[..., object]
    on_gpu: Callable[..., object] | None = None  # on a GPU, called instead, with numba's device arrays


class Check(Host):
    """Only looks at its inputs, and may raise. It may run late, but before any persistent buffer changes."""


class StoredImages(NamedTuple):
    """A batch as it was read. The result is (samples - mean) * scale, then a crop and a mirror."""

    samples: np.ndarray  # (N, C, H, W)
    crops: np.ndarray  # (N, 3): first row, first column, and 1 to mirror
    mean: np.ndarray  # broadcasts to (C, H, W), and is the same for each batch
    scale: float


class LoadImages(Host):
    """Given `preprocess=`, the function may pass it StoredImages instead of filling the first output."""
