"""What can be wrong with a net or a solver, and how to repair it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from google.protobuf.message import Message

from ..proto.errors import BlobwireError
from .buffer import Shape

# Field names, each followed by a position if the field is repeated: ("convolution_param", "kernel_size", 0).
FieldPath = tuple[str | int, ...]


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOT_IN_CAFFE = "portability"  # runs here, but not in Caffe 1.0


@dataclass(frozen=True)
class Edit:
    """Set a field, or remove it with None. An enum value is given by name."""

    field: FieldPath
    value: str | int | float | bool | list[Any] | Message | None  # a list gives all the values of a repeated field
    index: int | None = None  # the layer to change, if not the one with the problem


@dataclass(frozen=True)
class Fix:
    label: str
    edits: tuple[Edit, ...]


def setting_fix(field: FieldPath, value: str | int | float | bool | None, index: int | None = None) -> Fix:
    name = next(part for part in reversed(field) if isinstance(part, str))
    return Fix(f"Remove {name}" if value is None else f"Set {name} to {value}", (Edit(field, value, index),))


@dataclass(frozen=True)
class Problem:
    severity: Severity
    message: str
    field: FieldPath = ()
    fix: Fix | None = None
    layer: str | None = None
    index: int | None = None  # of the layer, in the whole net
    line: int | None = None
    in_solver: bool = False
    cause: Hashable = None  # set where one mistake may show at another layer in each phase

    def __str__(self) -> str:
        return self.message if self.layer is None else f'Layer "{self.layer}": {self.message}'


class LayerError(BlobwireError):
    """Raised by a layer that cannot work as it is set. The caller adds the layer's name."""

    def __init__(self, message: str, field: FieldPath = (), fix: Fix | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(Severity.ERROR, message, field, fix)


class CodeError(BlobwireError):
    """A layer's Python code failed, or may not run. Its cause is the exception that the code raised."""


class ProblemsError(BlobwireError):
    """A net or solver has errors, and so cannot run."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(str(problem) for problem in problems))
        self.problems = problems


def raise_errors(problems: Iterable[Problem]) -> None:
    if errors := [problem for problem in problems if problem.severity is Severity.ERROR]:
        raise ProblemsError(errors)


def format_shape(shape: Shape) -> str:
    return " × ".join(map(str, shape)) or "scalar"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
