"""Strided views of buffers: the operands of operations. Making a view moves no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple

from .buffer import Buffer, Shape

Index = int | slice | EllipsisType | None


def dense_strides(shape: Shape) -> Shape:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


class Tensor:
    """Strides and offset count elements of the buffer in Caffe's order, however a backend chooses to store it."""

    __slots__ = ("buffer", "offset", "shape", "strides")

    def __init__(self, buffer: Buffer, shape: Shape, strides: Shape, offset: int = 0) -> None:
        self.buffer, self.shape, self.strides, self.offset = buffer, shape, strides, offset

    @classmethod
    def of(cls, buffer: Buffer) -> Tensor:
        return cls(buffer.owner, buffer.shape, dense_strides(buffer.shape))

    @classmethod
    def new(cls, shape: Sequence[int]) -> Tensor:
        """Scratch space. Each pass must write all of it before reading any."""
        return cls.of(Buffer(tuple(shape)))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def covers_buffer(self) -> bool:
        return math.prod(size for size, stride in self.axes() if stride) == self.buffer.count

    def is_same_view(self, other: Tensor) -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in self.__slots__)

    def axes(self) -> list[tuple[int, int]]:
        """Size and stride of each axis."""
        return list(zip(self.shape, self.strides, strict=True))

    def view(self, axes: Sequence[tuple[int, int]], offset: int = 0) -> Tensor:
        """Any sizes and strides, starting `offset` elements further on."""
        return Tensor(self.buffer, tuple(a[0] for a in axes), tuple(a[1] for a in axes), self.offset + offset)

    def __getitem__(self, indices: Index | tuple[Index, ...]) -> Tensor:
        """numpy's basic indexing."""
        given = list(indices) if isinstance(indices, tuple) else [indices]
        if ... not in given:
            given.append(...)
        skipped = self.ndim - sum(isinstance(index, int | slice) for index in given)
        remaining, axes, offset = iter(self.axes()), [], 0
        for index in given:
            if index is None:
                axes.append((1, 0))
            elif isinstance(index, EllipsisType):
                axes += [next(remaining) for _ in range(skipped)]
            else:
                size, stride = next(remaining)
                chosen = range(size)[index]
                if isinstance(chosen, int):
                    offset += chosen * stride
                else:
                    axes.append((len(chosen), stride * chosen.step))
                    offset += chosen.start * stride
        return self.view(axes, offset)

    def along(self, axis: int, index: int | slice) -> Tensor:
        return self[(*[slice(None)] * (axis % self.ndim), index)]

    def transpose(self, *order: int) -> Tensor:
        axes = self.axes()
        return self.view([axes[axis] for axis in order] if order else axes[::-1])

    def move_axis(self, source: int, destination: int) -> Tensor:
        axes = self.axes()
        axes.insert(destination % self.ndim, axes.pop(source))
        return self.view(axes)

    def broadcast_to(self, shape: Shape) -> Tensor:
        if shape == self.shape:
            return self
        own = [(1, 0)] * (len(shape) - self.ndim) + self.axes()
        if len(own) != len(shape) or any(size not in (1, new) for (size, _), new in zip(own, shape, strict=True)):
            raise ValueError(f"cannot broadcast {self.shape} to {shape}")
        return self.view([(new, stride if size == new else 0) for (size, stride), new in zip(own, shape, strict=True)])

    def reshape(self, *shape: int) -> Tensor:
        """As in numpy, with one -1 allowed. Raises ValueError where numpy would have to copy."""
        if -1 in shape:
            known = -math.prod(shape)
            shape = tuple((self.count // known if known else 0) if size == -1 else size for size in shape)
        if math.prod(shape) != self.count:
            raise ValueError(f"cannot reshape {self.shape} to {shape}")
        if not self.count:
            return Tensor(self.buffer, shape, dense_strides(shape), self.offset)
        remaining = [axis for axis in self.axes() if axis[0] != 1]
        run, stride, strides = 1, 1, []
        for size in reversed(shape):
            while run % size:
                next_size, next_stride = remaining.pop()
                if run == 1:
                    stride = next_stride
                elif next_stride != run * stride:
                    raise ValueError(f"a view of {self.shape} with strides {self.strides} cannot become {shape}")
                run *= next_size
            strides.append(stride)
            run, stride = run // size, stride * size
        return Tensor(self.buffer, shape, tuple(reversed(strides)), self.offset)

    def around(self, axis: int) -> Tensor:
        """Three axes: everything before `axis`, that axis, and everything after it."""
        return self.reshape(math.prod(self.shape[:axis]), self.shape[axis], math.prod(self.shape[axis + 1 :]))

    def as_matrix(self, axis: int) -> Tensor:
        """Two axes: everything before `axis`, and the rest."""
        return self.reshape(math.prod(self.shape[:axis]), math.prod(self.shape[axis:]))


class Variable(NamedTuple):
    """A blob as a layer sees it. Write `diff` only if `wants_gradient`."""

    data: Tensor
    diff: Tensor
    wants_gradient: bool

    @property
    def shape(self) -> Shape:
        return self.data.shape
