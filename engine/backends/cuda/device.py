"""What a plan needs of a GPU. A card and the simulator both provide it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from ...buffer import Floats
from ...tensor import Tensor

Kind = Literal["Floats", "Integers", "Bytes", "int32", "uint32", "float32"]  # the first three are pointers


class Limits(NamedTuple):
    side: int  # a block has side x side threads; a power of two
    processors: int
    resident: int = 8  # blocks that a processor holds at once

    @property
    def threads(self) -> int:
        return self.side * self.side


class Kernel(NamedTuple):
    name: str
    source: str  # defines a function of that name
    kinds: tuple[Kind, ...]
    threads: int  # in a block

    def function(self, names: dict[str, Any]) -> Callable[..., None]:
        """With `names` as its globals."""
        namespace = {"__name__": "blobwire", **names}
        exec(compile(self.source, f"<kernel {self.name}>", "exec"), namespace)
        function: Callable[..., None] = namespace[self.name]
        return function


class Memory(Protocol):
    """Starts as zeros. Copies take their turn among the kernels."""

    count: int

    def write(self, values: Floats) -> None: ...

    def read(self, values: Floats) -> None: ...

    def send(self, values: Floats) -> None:
        """As `write`, for what crosses on every pass: it waits for no kernel."""

    def request(self, count: int) -> None:
        """Start to read. Later kernels do not delay `receive`."""

    def receive(self, values: Floats) -> None: ...


class Pointer(NamedTuple):
    """In floats. A kernel may reach backwards from `offset`, but stays within `size` of `start`."""

    memory: Any
    start: int
    size: int
    offset: int


class Call(NamedTuple):
    kernel: Kernel
    blocks: tuple[int, int]
    arguments: Sequence[Pointer | int | float]


class Device(Protocol):
    limits: Limits

    def allocate(self, count: int) -> Memory: ...

    def sequence(self, calls: Sequence[Call]) -> Callable[[], None]:
        """A function that queues the calls in order, and need not wait for them."""

    def array(self, pointer: Pointer, tensor: Tensor) -> Any:
        """A numba device array, for a kernel of the user's."""

    def enter(self) -> None:
        """Direct this thread's kernels to the device."""

    def wait(self) -> None: ...
