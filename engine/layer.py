"""What every layer declares. The palette, the inspector, the checks and the engine all read this one definition."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

from ..proto.messages import FillerParameter, LayerParameter
from .buffer import Floats, Shape
from .problems import FieldPath, LayerError, Problem, counted, format_shape
from .program import Program
from .random_stream import RandomStream
from .tensor import Variable

Variables = Sequence[Variable]

MOST_ELEMENTS = 2**31 - 1  # in one blob, as in Caffe
MOST_AXES = 32
MOST_REPEATS = 10_000  # of steps that a layer states one by one, such as an LSTM's time steps


class Family(StrEnum):
    DATA = "Data"
    VISION = "Vision"
    LEARNED = "Fully connected"
    RECURRENT = "Recurrent"
    ACTIVATION = "Activation"
    NORMALIZATION = "Normalization"
    STRUCTURE = "Structure"
    LOSS = "Loss and accuracy"
    CUSTOM = "Custom"


@dataclass(frozen=True)
class Ports:
    """A layer's bottoms or tops. The last `optional` names may be left out, and with `more` the last may repeat."""

    names: tuple[str, ...] = ()
    optional: int = 0
    more: bool = False

    @property
    def least(self) -> int:
        return len(self.names) - self.optional

    def allows(self, count: int) -> bool:
        return self.least <= count and (self.more or count <= len(self.names))

    def name(self, position: int) -> str:
        return self.names[min(position, len(self.names) - 1)] if self.names else ""


@dataclass(frozen=True)
class Parameter:
    """A blob that the layer learns. `field` is where its filler is set."""

    shape: Shape
    filler: FillerParameter
    field: FieldPath = ()
    multiplies_input: bool = False  # weights, which block all signal while they are zero
    learned: bool = True  # False for statistics that the layer keeps by itself
    values: Floats | None = None  # its first values, in place of the filler's


@dataclass(frozen=True)
class Surroundings:
    """What a running net gives its layers."""

    folder: Path | None = None  # of the net's file
    random: RandomStream = field(default_factory=RandomStream)


class Layer:
    """One step of a net. A subclass's docstring is its help text.

    Creating a layer and asking for its shapes must be quick and touch no file, since the editor does so on every
    edit. Settings that cannot work raise LayerError.
    """

    type_name: ClassVar[str]
    family: ClassVar[Family]
    bottoms: ClassVar[Ports] = Ports(("input",))
    tops: ClassVar[Ports] = Ports(("output",))
    blocks: ClassVar[tuple[str, ...]] = ()  # the fields of LayerParameter that hold its settings
    unlisted_blocks: ClassVar[tuple[str, ...]] = ()  # others that it reads, and that its form does not show
    short_name: ClassVar[str] = ""  # new layers are called conv1, conv2 and so on
    starter: ClassVar[str] = ""  # prototxt for the settings of a new layer
    usually_in_place: ClassVar[bool] = False
    safe_in_place = False  # in Caffe; here an equal bottom and top is only a name, and always safe
    safe_in_place_forward = False  # in place, Caffe gets its outputs right but not its gradients
    caffe_reads_top = False  # in its backward pass, so a later layer must not overwrite it
    shares_memory = False  # between its bottom and its tops, here as in Caffe
    caffe_most_axes: ClassVar[int] = MOST_AXES  # of its first bottom
    caffe_refuses_gradients: ClassVar[bool] = False  # it aborts if asked for one that is not `differentiable`
    is_loss: ClassVar[bool] = False  # its first top has a loss weight of 1, and may be left unnamed
    is_input: ClassVar[bool] = False  # the caller sets its tops
    runs_user_code: ClassVar[bool] = False  # but only after `load`
    reshapes_by_value = False  # see `reshape`
    knows_shapes = True  # if not, it must be loaded first

    def __init__(self, spec: LayerParameter, phase: int) -> None:
        self.spec = spec
        self.name = spec.name
        self.phase = spec.phase if spec.HasField("phase") else phase
        self.params: Variables = ()  # set before `forward` and `backward`, in the order of `parameters`
        self.borrows_params = False  # they belong to another net, as a test net's do
        self.surroundings: Surroundings

    # Description

    def top_shapes(self, bottoms: Sequence[Shape]) -> Sequence[Shape]:
        """Shapes beyond the number of tops in use are ignored."""
        return bottoms[:1]

    def parameters(self, bottoms: Sequence[Shape]) -> Sequence[Parameter]:
        return ()

    def multiply_adds(self, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> int:
        return 0

    def summary(self) -> str:
        """The key settings in a few words, for the node on the canvas."""
        return ""

    def advice(self) -> Iterator[Problem]:
        """Problems that do not stop the layer from running."""
        yield from ()

    def shape_advice(self, bottoms: Sequence[Shape]) -> Iterator[Problem]:
        """Further advice, once `top_shapes` has accepted these bottoms."""
        yield from ()

    def size_arithmetic(self, bottom: Shape, axis: int) -> str:
        """How a spatial size of its top follows from the bottom's, such as "(28 - 5) + 1". Empty if it is plain."""
        return ""

    def differentiable(self, bottom: int) -> bool:
        return True

    def passes_gradient(self, top: int) -> bool:
        """False for a top whose diff the backward pass ignores."""
        return True

    def classes(self, bottoms: Sequence[Shape]) -> tuple[int, int | None] | None:
        """If the second bottom holds labels: the number of classes, and the label that is ignored."""
        return None

    # Running

    def load(self, folder: Path | None) -> None:
        """Only with `runs_user_code`: called before its shapes are asked for, in a net that is built to run."""

    def start(self, surroundings: Surroundings) -> None:
        """Called once, in layer order, when a net is built to run."""
        self.surroundings = surroundings

    def filled(self, bottoms: Sequence[Shape]) -> None:
        """Called once, after the fillers have drawn its parameters."""

    def reshape(self, bottoms: Sequence[Any]) -> Sequence[Shape]:
        """Only with `reshapes_by_value`: the tops' shapes for the coming pass, given the bottoms as numpy arrays."""
        raise NotImplementedError

    def next_shapes(self) -> Sequence[Shape] | None:
        """Only without bottoms, before each pass: the tops' shapes for the coming batch, or None if they stay."""
        return None

    def forward(self, ops: Program, bottom: Variables, top: Variables) -> None:
        """State the operations that write each top's data. Called again, before `backward`, when shapes change."""
        raise NotImplementedError

    def backward(self, ops: Program, top: Variables, bottom: Variables) -> None:
        """State the operations that replace the bottoms' diffs and add to the params' diffs, where they are wanted.

        Called only if at least one is wanted.
        """
        raise NotImplementedError

    def state(self) -> Any:
        """Whatever resuming needs beyond the parameters, fit for JSON."""
        return None

    def restore(self, state: Any) -> None:
        """Go back to what `state` returned."""

    def close(self) -> None:
        """Release files and threads."""

    # Helpers for subclasses

    def field(self, *path: str | int) -> FieldPath:
        return (self.blocks[0], *path)

    def axis(self, axis: int, shape: Shape, name: str = "axis") -> int:
        """An axis setting, counted from the front."""
        if not -len(shape) <= axis < len(shape):
            axes = "1 axis" if len(shape) == 1 else f"{len(shape)} axes"
            message = f"{name} is {axis}, but the input ({format_shape(shape)}) has {axes}."
            raise LayerError(message, self.field(name) if self.blocks else ())
        return axis % len(shape)

    def require_positive(self, value: float, name: str) -> None:
        if not value > 0:
            raise LayerError(f"{name} is {value:g}; it must be above 0.", self.field(name))

    def require_at_most(self, value: int, limit: int, what: str, field: FieldPath) -> None:
        if value > limit:
            raise LayerError(f"{what} is {value:,}; the limit is {limit:,}.", field)

    def require_axes(self, shape: Shape, least: int, meaning: str, bottom: int = 0) -> None:
        if len(shape) < least:
            message = f"It needs at least {least} {'axis' if least == 1 else 'axes'} ({meaning}), "
            raise LayerError(
                message + f"but its {self.bottoms.name(bottom)} is {format_shape(shape)}.", ("bottom", bottom)
            )

    def require_images(self, shape: Shape) -> None:
        if len(shape) != 4 or not all(shape[1:]):
            message = f"It needs images (batch, channels, height, width), not {format_shape(shape)}."
            raise LayerError(message, ("bottom", 0))

    def require_shape(self, bottoms: Sequence[Shape], bottom: int, wanted: Shape, meaning: str) -> None:
        if bottoms[bottom] != wanted:
            message = f'"{self.spec.bottom[bottom]}" is {format_shape(bottoms[bottom])}, '
            raise LayerError(message + f"but must be {format_shape(wanted)} ({meaning}).", ("bottom", bottom))

    def require_one_top_per_bottom(self) -> None:
        bottoms, tops = len(self.spec.bottom), len(self.spec.top)
        if bottoms != tops:
            raise LayerError(f"It has {counted(bottoms, 'bottom')} and {counted(tops, 'top')}; they must pair up.")


@dataclass(frozen=True)
class DataFacts:
    """What probing a data source found."""

    samples: tuple[Shape, ...]  # the stored shape of one sample, for each array that it has
    count: int
    labels: tuple[int, int] | None = None  # lowest and highest


class SourceLayer(Layer):
    """A layer whose shapes depend on files. `facts` is set before its shapes are asked for."""

    family = Family.DATA
    bottoms = Ports()
    facts: DataFacts

    def probe_key(self) -> Hashable:
        """Equal for layers whose probes are equal, so that facts can be cached."""
        raise NotImplementedError

    def probe(self, folder: Path | None) -> DataFacts:
        """Look at the files, which may be slow. Raises BlobwireError."""
        raise NotImplementedError
