"""The syntax tree of prototxt, its flaws, and changes to its text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

FieldPath = tuple[str | int, ...]


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class Repair(NamedTuple):
    """A way to put a flaw right, as changes to its block's text."""

    label: str
    splices: tuple[Splice, ...]


@dataclass(frozen=True, slots=True)
class Flaw:
    """Something wrong at a place in a block. `portability` flaws are read correctly here, but not by Caffe."""

    message: str
    start: int
    end: int
    kind: Literal["syntax", "value", "unknown", "misplaced", "portability"] = "syntax"
    field: FieldPath = ()
    repair: Repair | None = None


@dataclass(slots=True)
class Node:
    """One occurrence of a field. Each item of `name: [a, b]` is a node that spans the whole list."""

    name: str
    start: int
    end: int
    value_start: int
    value_end: int
    value: str = ""  # as written; empty for a message, or if the value is missing
    children: list["Node"] | None = None
    closed: bool = True
    listed: bool = False

    def named(self, name: str | int) -> list["Node"]:
        return [child for child in self.children or () if child.name == name]

    def find(self, path: FieldPath) -> list["Node"]:
        """The occurrences of the field at `path`. A name without an index leads through its last occurrence."""
        nodes = [self]
        for step in path:
            if not nodes:
                break
            nodes = nodes[step : step + 1] if isinstance(step, int) else nodes[-1].named(step)
        return nodes


@dataclass(slots=True)
class Parsed:
    """A block's text, its field (several nodes for a list, none for stray text) and its syntax errors."""

    text: str
    nodes: list[Node] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Make changes that do not overlap. Insertions at one place keep their order."""
    pieces, position = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def excerpt(text: str, limit: int = 40) -> str:
    """The start of the user's text, on one line and printable, to quote in a message."""
    line = "".join(letter if letter.isprintable() else "?" for letter in " ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def cited(text: str) -> str:
    """An excerpt in quotes. Where it has its own, they may be the mistake."""
    line = excerpt(text)
    return f"the text {line}" if line.startswith(('"', "'")) else f'"{line}"'
