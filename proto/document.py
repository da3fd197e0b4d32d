"""The lossless prototxt document. Its one state is the text; every edit gives a new document."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from google.protobuf.message import Message

from .blocks import Block, check_count, reparse
from .errors import BlobwireError
from .field_edits import FieldEditor, Style, field_path
from .files import PathLike, read_bytes, write_bytes
from .limits import MAX_TEXT_BYTES
from .messages import SolverParameter
from .syntax import FieldPath, Flaw, Node, Repair, Splice, apply_splices
from .tokens import plain_text
from .upgrade import SOLVER_TYPES, upgrade_solver

M = TypeVar("M", bound=Message)
Field = str | Sequence[str | int]


class Span(NamedTuple):
    """A stretch of the text: offsets in characters, and the line and column of its start, counted from 1."""

    start: int
    end: int
    line: int
    column: int


@dataclass(frozen=True)
class Diagnostic:
    """A mistake in the text. `kind` is that of `Flaw`; `field` counts from the layer, where there is one."""

    message: str
    span: Span
    kind: str
    layer_id: int | None = None
    field: FieldPath = ()
    repair: Repair | None = None  # in offsets of the whole text

    @property
    def is_error(self) -> bool:
        return self.kind != "portability"


class Document(Generic[M]):
    """Any text at all, with the message that its correct parts describe and diagnostics for the rest."""

    kind: ClassVar[type[Message]]
    what: ClassVar[str] = "prototxt"

    def __init__(self, text: str = "", *, blocks: Iterable[Block] | None = None) -> None:
        self.blocks = tuple(self._parse((), text) if blocks is None else blocks)
        check_count(len(self.blocks))

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Open a file, without its byte-order mark and with web-page punctuation put right."""
        if str(path).endswith((".caffemodel", ".caffemodel.h5")):
            raise BlobwireError(f"{path} is a weights file, but a {cls.what} in text form is wanted here.")
        text = read_bytes(path, cls.what, MAX_TEXT_BYTES).decode("utf-8-sig", "surrogateescape")
        if "\0" in text:
            raise BlobwireError(f"Cannot read the {cls.what} {path}: it is a binary or UTF-16 file, not UTF-8 text.")
        try:
            return cls(plain_text(text))
        except BlobwireError as error:
            raise BlobwireError(f"Cannot read the {cls.what} {path}. {error}") from None

    def as_saved(self) -> Self:
        """What reading back the saved file gives."""
        return self.with_text(plain_text(self.text))

    def to_bytes(self) -> bytes:
        return plain_text(self.text).encode("utf-8", "surrogateescape")

    def write(self, path: PathLike) -> None:
        write_bytes(path, self.to_bytes())

    @cached_property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks)

    @cached_property
    def written(self) -> M:
        """The message as the text gives it, with no upgrade. Like every message here, it must not be changed."""
        message: Any = self.kind()
        for block in self.blocks:
            message.MergeFrom(block.message)
        return message

    @property
    def message(self) -> M:
        """The message in today's format."""
        return self.written

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        found = [self._diagnostic(index, flaw) for index, block in enumerate(self.blocks) for flaw in block.flaws]
        return sorted([*found, *self._given_twice(), *self._upgrade_refusals], key=lambda found: found.span.start)

    def raise_errors(self, source: PathLike | None = None) -> None:
        """Raise the first error, if there is one, with the file, line and column."""
        for diagnostic in self.diagnostics:
            if diagnostic.is_error:
                if source and (other := self._other_kind()):
                    raise BlobwireError(f"{source} is a {other}, but a {self.what} is wanted here.")
                raise self.error(self._in_context(diagnostic), source)

    def _in_context(self, diagnostic: Diagnostic) -> Diagnostic:
        return diagnostic

    def _other_kind(self) -> str:
        """What the file is, if a net and a solver were mixed up."""
        signs = {"net": ("layer", "layers"), "solver": ("net", "train_net", "base_lr")}
        kinds = [kind for kind, names in signs.items() if any(map(self.root.named, names))]
        return kinds[0] if len(kinds) == 1 and self.what in signs and self.what not in kinds else ""

    @staticmethod
    def error(diagnostic: Diagnostic, source: PathLike | None) -> BlobwireError:
        _, _, line, column = diagnostic.span
        place = f"{source}:{line}:{column}" if source else f"Line {line}, column {column}"
        return BlobwireError(f"{place}: {diagnostic.message}")

    @cached_property
    def style(self) -> Style:
        indent = re.search(r"\{[ \t]*\r?\n([ \t]+)\w", self.text)
        return Style(indent[1] if indent else "  ", "\r\n" if "\r\n" in self.text[: self.text.find("\n") + 1] else "\n")

    def span(self, start: int, end: int) -> Span:
        index = max(bisect_right(self._starts, start) - 1, 0)
        line = self._lines[index] + self.text.count("\n", self._starts[index], start)
        return Span(start, max(start, end), line, start - self.text.rfind("\n", 0, start))

    def locate(self, field: Field) -> Span | None:
        """Where a field is written, or else the nearest block around it."""
        node = nearest(self.root, field_path(field))
        return None if node is self.root else self.span(node.start, node.end)

    @cached_property
    def root(self) -> Node:
        """The syntax tree outside a net's layers, in offsets of the whole text. Layers are there, but empty."""
        children = [
            _shifted(node if block.layer is None else replace(node, children=[]), start)
            for block, start in zip(self.blocks, self._starts, strict=False)
            for node in block.nodes
        ]
        return Node("", 0, len(self.text), 0, len(self.text), children=children)

    def with_text(self, text: str) -> Self:
        """The document of another text. Only changed blocks are parsed again, and layers keep their identities."""
        return self if text == self.text else type(self)(blocks=self._parse(self.blocks, text))

    def spliced(self, splices: Sequence[Splice]) -> Self:
        return self.with_text(apply_splices(self.text, splices))

    def set(self, field: Field, value: Any) -> Self:
        """Set a field, such as "base_lr" or "test_state[0].stage", changing as little text as possible.

        None clears it. A list sets all the values of a repeated field, and the index after the last adds one.
        A dict or a message fills a block. Enums take a name or a number, and `Raw` text is written as it stands.
        Missing blocks on the way are made. A value that does not suit the field raises a BlobwireError.
        """
        editor = FieldEditor(self.text, self.style)
        return self.spliced(editor.set(self.root, self.kind.DESCRIPTOR, field_path(field), value))

    def _parse(self, old: Sequence[Block], text: str) -> list[Block]:
        if len(text) > MAX_TEXT_BYTES:
            raise BlobwireError(f"The text is longer than the limit of {MAX_TEXT_BYTES >> 20} MB for a prototxt.")
        return reparse(old, text, self.kind)

    @property
    def _upgrade_refusals(self) -> list[Diagnostic]:
        return []

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(block.text) for block in self.blocks)]

    @cached_property
    def _lines(self) -> list[int]:
        return list(accumulate((block.newlines for block in self.blocks), initial=1))

    def _diagnostic(self, index: int, flaw: Flaw) -> Diagnostic:
        block, offset = self.blocks[index], self._starts[index]
        repair = flaw.repair and flaw.repair._replace(
            splices=tuple(Splice(start + offset, end + offset, text) for start, end, text in flaw.repair.splices)
        )
        span = self.span(offset + flaw.start, offset + flaw.end)
        if not self._is_layer(block):
            return Diagnostic(flaw.message, span, flaw.kind, None, flaw.field, repair)
        return Diagnostic(flaw.message, span, flaw.kind, block.id, flaw.field[2:], repair)

    def _is_layer(self, block: Block) -> bool:
        return False

    def _given_twice(self) -> Iterable[Diagnostic]:
        single = {field.name for field in self.kind.DESCRIPTOR.fields if not field.is_repeated}
        seen = set()
        for block in self.blocks:
            if block.layer is not None:
                continue
            if block.name in single and block.name in seen:
                *earlier, last = self.root.named(block.name)
                removal = FieldEditor(self.text, self.style).remove(self.root, earlier)
                repair = Repair("Keep only this one", tuple(removal)) if last.children is None else None
                span = self.span(last.start, last.end)
                yield Diagnostic(f'"{block.name}" is given twice.', span, "value", None, (block.name,), repair)
                single.remove(block.name)
            seen.add(block.name)

    def _refusal(self, error: BlobwireError, field: str) -> Diagnostic:
        return Diagnostic(str(error), self.locate(field) or self.span(0, 0), "value", None, (field,))


class SolverDocument(Document[SolverParameter]):
    kind = SolverParameter
    what = "solver"

    def set(self, field: Field, value: Any) -> Self:
        """As `Document.set`. Where the file has the old `solver_type`, that line is what `type` changes."""
        if field_path(field) != ("type",) or not self.root.named("solver_type"):
            return super().set(field, value)
        if value in SOLVER_TYPES.values() and not self.root.named("type"):
            return super().set("solver_type", value.upper())
        return super().set("solver_type", None).set("type", value)

    @property
    def message(self) -> SolverParameter:
        return self._upgrade[0]

    @property
    def _upgrade_refusals(self) -> list[Diagnostic]:
        return self._upgrade[1]

    @cached_property
    def _upgrade(self) -> tuple[SolverParameter, list[Diagnostic]]:
        try:
            return upgrade_solver(self.written), []
        except BlobwireError as error:
            return self.written, [self._refusal(error, "solver_type")]


def nearest(node: Node, path: FieldPath) -> Node:
    """The first node at `path`, or else at the longest start of it that is written."""
    for length in range(len(path), 0, -1):
        if found := node.find(path[:length]):
            return found[0]
    return node


def _shifted(node: Node, offset: int) -> Node:
    children = node.children and [_shifted(child, offset) for child in node.children]
    spans = (position + offset for position in (node.start, node.end, node.value_start, node.value_end))
    start, end, value_start, value_end = spans
    return Node(node.name, start, end, value_start, value_end, node.value, children, node.closed, node.listed)
