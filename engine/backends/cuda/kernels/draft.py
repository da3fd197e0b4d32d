"""Writing a kernel's source together with its arguments, so that the two cannot disagree.

numba does all arithmetic on whole numbers in 64 bits, which a GPU is slow at. Wrapping an index in int32() lets the
compiler narrow it again.
"""

from __future__ import annotations

import contextlib
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .....proto.errors import BlobwireError
from ....buffer import Buffer
from ....formula import Formula
from ....operations import Operation
from ....tensor import Tensor
from ...axes import ceiling
from ..device import Kernel, Kind, Limits

_MOST = 2**31 - 1

_NUMBERS = {"add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "divide": "{} / {}", "negate": "-{}"}
_NUMBERS |= {name: f"{name}({{}})" for name in ("exp", "log", "tanh", "sqrt", "truncate", "absolute")}
_COMPARISONS = {"less": "{} < {}", "at_most": "{} <= {}", "equal": "{} == {}"}
_LOGIC = {"both": "{} & {}", "either": "{} | {}"}


class Raw(NamedTuple):
    """A buffer whose memory holds something other than floats."""

    buffer: Buffer
    kind: Kind

    @property
    def size(self) -> int:
        return self.buffer.count * (4 if self.kind == "Bytes" else 1)


Argument = Tensor | Raw | int | float


@dataclass(frozen=True, eq=False)
class Launch(Operation):
    kernel: Kernel
    blocks: tuple[int, int]
    arguments: tuple[Argument, ...]


def literal(value: float) -> str:
    return f"float32({value})"  # inf and nan are among a kernel's globals


class Draft:
    def __init__(self, name: str, limits: Limits) -> None:
        self.name, self.limits = name, limits
        self._parameters: dict[str, tuple[Kind, Argument]] = {}
        self._lines: list[str] = []
        self._depth = 1
        self._blocks = 1

    def takes(self, **arguments: Argument) -> None:
        for name, value in arguments.items():
            size = value.buffer.count if isinstance(value, Tensor) else value.size if isinstance(value, Raw) else value
            if isinstance(size, int) and abs(size) > _MOST:
                raise BlobwireError(f"A layer needs {size:,} values at once, but a GPU kernel reaches only {_MOST:,}.")
            kinds: dict[type, Kind] = {Tensor: "Floats", int: "int32", float: "float32"}
            self._parameters[name] = value.kind if isinstance(value, Raw) else kinds[type(value)], value

    def write(self, text: str) -> None:
        self._lines += ["    " * self._depth + line for line in textwrap.dedent(text).strip().splitlines()]

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(header)
        self._depth += 1
        yield
        self._depth -= 1

    @contextlib.contextmanager
    def each_element(self, shape: Sequence[int]) -> Iterator[list[str]]:
        """A loop that all threads share. Gives the names of an element's coordinates."""
        count, limits = math.prod(shape), self.limits
        self._blocks = min(ceiling(count, limits.threads), limits.resident * limits.processors)
        self.takes(count=count)
        self.write(f"element = int64(cuda.blockIdx.x * {limits.threads} + cuda.threadIdx.x)")
        with self.block("while element < count:"):
            yield self.coordinates("element", shape)
            self.write(f"element += cuda.gridDim.x * {limits.threads}")

    def coordinates(self, index: str, shape: Sequence[int]) -> list[str]:
        """Splits a flat index. A GPU has no instruction to divide whole numbers, so this multiplies and shifts."""
        names = [f"{index}{axis}" for axis in range(len(shape))]
        if names:
            self.write(f"{names[-1]} = int32({index})")
        for axis in range(len(shape) - 1, 0, -1):
            name, outer, size = names[axis], names[axis - 1], max(shape[axis], 1)
            shift = 31 + (size - 1).bit_length()
            self.takes(**{f"{name}_size": size, f"{name}_shift": shift})
            self._parameters[f"{name}_inverse"] = "uint32", ceiling(1 << shift, size)
            self.write(f"""
                {outer} = int32((int64(uint32({name})) * int64({name}_inverse)) >> {name}_shift)
                {name} = int32({name} - {outer} * {name}_size)
            """)
        return names

    def element(self, name: str, tensor: Tensor, coordinates: Sequence[str], strides: Sequence[int] = ()) -> str:
        """Takes the tensor as an argument, and gives an expression for one of its elements."""
        self.takes(**{name: tensor})
        return f"{name}[{self.offset(name, coordinates, strides or tensor.strides)}]"

    def offset(self, name: str, coordinates: Sequence[str], strides: Sequence[int]) -> str:
        terms = []
        for axis, (coordinate, stride) in enumerate(zip(coordinates, strides, strict=False)):
            if stride:
                self.takes(**{f"{name}_stride{axis}": stride})
                terms.append(f"{coordinate} * {name}_stride{axis}")
        return f"int32({' + '.join(terms) or 0})"

    def evaluate(self, formula: Formula, inputs: Sequence[str]) -> list[str]:
        """Writes out a formula, and gives expressions for its results. All inputs are read before it returns."""
        first = len(self._lines)
        truths: set[int] = set()

        def number(value: float) -> str:
            return f"float32(v{first}_{int(value)})" if value in truths else f"v{first}_{int(value)}"

        def truth(value: float) -> str:
            return f"v{first}_{int(value)}" if value in truths else f"({number(value)} != {literal(0.0)})"

        expressions = list(inputs)
        for operation, operands in formula.steps:
            if operation == "constant":
                expressions.append(literal(operands[0]))
            elif operation == "where":
                expressions.append(f"cuda.selp({truth(operands[0])}, {number(operands[1])}, {number(operands[2])})")
            elif operation in _NUMBERS:
                expressions.append(_NUMBERS[operation].format(*map(number, operands)))
            else:
                truths.add(len(expressions))
                is_logic = operation in _LOGIC
                expressions.append(
                    (_LOGIC | _COMPARISONS)[operation].format(*map(truth if is_logic else number, operands))
                )
        self.write("\n".join(f"v{first}_{value} = {expression}" for value, expression in enumerate(expressions)))
        return [number(result) for result in formula.results]

    def launch(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], blocks: tuple[int, int] | None = None
    ) -> Launch:
        """`blocks` is needed unless the kernel loops with `each_element`."""
        kinds, arguments = zip(*self._parameters.values(), strict=True)
        source = "\n".join([f"def {self.name}({', '.join(self._parameters)}):", *self._lines, ""])
        kernel = Kernel(self.name, source, kinds, self.limits.threads)
        raw = [Tensor.of(each.buffer) for each in arguments if isinstance(each, Raw)]
        return Launch(tuple(outputs), (*inputs, *raw), kernel, blocks or (self._blocks, 1), arguments)
