"""The syntax of prototxt: an error-tolerant parser that knows positions but nothing of the schema.

Text is cut into blocks, one for each top-level field, with the comments above it and the rest of its last line.
Comments that stand apart make a block of their own, so that they stay where they are when a layer goes.
Positions count from the start of the block, so a block stays valid wherever it moves.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .errors import BlobwireError
from .limits import MAX_BLOCK_WORDS, MAX_DEPTH, MAX_MISTAKES

# Web pages and word processors replace these characters. We read them, and `plain_text` puts them right.
_ODD_SPACES = "\u00a0\u2002-\u200b\u202f\u3000\ufeff"
_DOUBLE_QUOTES = "\u201c\u201d\u201e\u2033\uff02"
_SINGLE_QUOTES = "\u2018\u2019\u2032"
_PUNCTUATION = {"\uff1a": ":", "\uff0c": ",", "\uff1b": ";", "\uff5b": "{", "\uff5d": "}"}

_COMMENT = r"(?:#|//)[^\r\n]*"
_PLAIN_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_FOLDER_STRING = r'"[^"\n]*\\"(?![^\s},;#])'  # a Windows path that ends in a backslash
_CURLY_STRING = "|".join(
    f"[{curly}][^{plain}{curly}\n]*[{plain}{curly}]|{plain}[^{plain}{curly}\n]*[{curly}]"
    for plain, curly in (('"', _DOUBLE_QUOTES), ("'", _SINGLE_QUOTES))
)
_UNCLOSED = rf"[\"'{_DOUBLE_QUOTES}][^\r\n{{}}]*"
STRING = re.compile(f"{_PLAIN_STRING}|{_FOLDER_STRING}|{_CURLY_STRING}")
TOKEN = re.compile(
    rf"(?:[\s{_ODD_SPACES}]+|{_COMMENT})*+"
    rf"(?:(?P<word>(?:[\w.+\-\\]|/(?!/))+)|(?P<string>{STRING.pattern})"
    rf"|(?P<unclosed>{_UNCLOSED})|(?P<mark>.)|(?P<end>\Z))"
)
_REST_OF_LINE = re.compile(rf"[ \t{_ODD_SPACES}]*+(?:{_COMMENT})?(?:\r\n?|\n|\Z)")
_COMMENT_LINE = re.compile(r"(?:#|//)[^\n]*\n?(?=(?P<gap>[ \t\r]*\n)?)")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REPAIRABLE = re.compile(
    rf"#[^\r\n]*|{_PLAIN_STRING}|{_FOLDER_STRING}|//(?P<comment>[^\r\n]*)|(?P<curly>{_CURLY_STRING})"
    rf"|{_UNCLOSED}|(?P<other>[{_ODD_SPACES}{''.join(_PUNCTUATION)}])"
)
_CLOSERS = {"{": "}", "<": ">"}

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


def parse_block(text: str, start: int) -> Parsed:
    """Parse the block that begins at `start`, which is before the end of the text."""
    return _Parser(text, start).block()


def plain_text(text: str) -> str:
    """The text as Caffe accepts it: `#` for `//`, straight quotes, ordinary spaces and punctuation."""

    def repair(match: re.Match[str]) -> str:
        if match.lastgroup == "comment":
            return "#" + match["comment"]
        if match.lastgroup == "curly":
            return f'"{match[0][1:-1]}"'
        if match.lastgroup == "other":
            return "" if match[0] in "\ufeff\u200b" else _PUNCTUATION.get(match[0], " ")
        return match[0]

    return text if text.isascii() and "//" not in text else _REPAIRABLE.sub(repair, text)


def apply_splices(text: str, splices: Iterable[Splice]) -> str:
    """Make changes that do not overlap. Insertions at one place keep their order."""
    pieces, position = [], 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [text[position:start], new]
        position = max(position, end)
    return "".join(pieces) + text[position:]


class _Token(NamedTuple):
    kind: str  # word, string, unclosed, end, or the punctuation mark itself
    text: str
    start: int
    end: int


class _Parser:
    def __init__(self, text: str, base: int) -> None:
        self.text = text
        self.base = base
        self.flaws: list[Flaw] = []
        self.open: list[str] = []
        self.consumed = self.taken = 0
        self.token = self.scan(0)
        self.next = self.scan(self.token.end)

    def scan(self, position: int) -> _Token:
        match = TOKEN.match(self.text, self.base + position)
        assert match and match.lastgroup
        kind = match.lastgroup
        text = match[kind]
        end = match.end() - self.base
        return _Token(_PUNCTUATION.get(text, text) if kind == "mark" else kind, text, end - len(text), end)

    def take(self) -> _Token:
        token = self.token
        self.consumed = token.end
        self.taken += 1
        if self.taken > MAX_BLOCK_WORDS:
            line = self.text.count("\n", 0, self.base) + 1
            raise BlobwireError(f"The block at line {line} is longer than the limit of {MAX_BLOCK_WORDS:,} words.")
        self.token = self.next
        self.next = self.scan(self.token.end)
        return token

    def block(self) -> Parsed:
        if length := self.free_comments():
            return Parsed(self.text[self.base : self.base + length])
        nodes = []
        if self.token.kind == "end":
            self.take()
        elif self.at_field():
            nodes = self.field()
        else:
            self.skip_stray()
        rest = _REST_OF_LINE.match(self.text, self.base + self.consumed)
        return Parsed(
            self.text[self.base : rest.end() if rest else self.base + self.consumed], nodes, self.flaws[:MAX_MISTAKES]
        )

    def free_comments(self) -> int:
        """The length of the comments that do not describe the next field: headings, and code that is commented out."""
        lines = _COMMENT_LINE.finditer(self.text, self.base, self.base + self.token.start)
        return max((line.end() - self.base for line in lines if line["gap"] or "}" in line[0]), default=0)

    def at_field(self) -> bool:
        return self.next.kind in (":", "{", "<") and _NAME.fullmatch(self.token.text) is not None

    def at_next_layer(self) -> bool:
        """Whether a layer starts where none can: the sign of a missing brace, which must not swallow the file."""
        name, inside = self.token.text, self.open[-1]
        if name not in ("layer", "layers") or inside.endswith("net_param") or (inside, name) == ("layers", "layer"):
            return False
        return self.next.kind == "{" or (self.next.kind == ":" and self.scan(self.next.end).kind == "{")

    def skip_stray(self) -> None:
        first = self.take()
        stops = ("end", "}", ">") if self.open else ("end",)
        while self.token.kind not in stops and not self.at_field():
            self.take()
        stray = self.text[self.base + first.start : self.base + self.consumed]
        if stray in ("}", ">"):
            message = f"This `{stray}` closes nothing."
        elif _NAME.fullmatch(first.text) and len(stray.split()) <= 2:
            message = f"Expected `:` or `{{` after `{excerpt(first.text)}`."
        else:
            message = f"Expected a field name, but found `{excerpt(stray)}`."
        repair = Repair("Remove this text", (Splice(first.start, self.consumed, ""),))
        if len(words := stray.split()) == 2 and _NAME.fullmatch(words[0]) and "\n" not in stray:
            repair = Repair("Add the colon", (Splice(first.end, first.end, ":"),))
        self.flaws.append(Flaw(message, first.start, self.consumed, repair=repair))

    def field(self) -> list[Node]:
        name = self.take()
        if self.token.kind == ":":
            self.take()
        nodes = self.items(name) if self.token.kind == "[" else [self.value(name)]
        if self.token.kind in (",", ";"):
            self.take()
        for node in nodes:
            node.end = self.consumed
        return nodes

    def items(self, name: _Token) -> list[Node]:
        bracket = self.take()
        nodes = []
        while self.token.kind in ("word", "string", "{", "<") and not self.at_field():
            nodes.append(self.value(name))
            nodes[-1].listed = True
            if self.token.kind != ",":
                break
            self.take()
        if self.token.kind == "]":
            self.take()
        else:
            self.flaws.append(Flaw(f"The list of `{name.text}` needs a `,` or a `]`.", bracket.start, self.consumed))
        return nodes

    def value(self, name: _Token) -> Node:
        start = self.token.start
        if self.token.kind in _CLOSERS:
            return self.message(name)
        if self.token.kind == "string":
            while self.token.kind == "string":
                self.take()
        elif self.token.kind == "unclosed":
            self.unclosed_string()
        elif self.token.kind == "word" and not self.at_field():
            self.take()
        else:
            start = self.consumed
            self.flaws.append(Flaw(f"`{name.text}` has no value.", name.start, start))
        written = self.text[self.base + start : self.base + self.consumed]
        return Node(name.text, name.start, self.consumed, start, self.consumed, written)

    def unclosed_string(self) -> None:
        token = self.take()
        end = token.start + len(token.text.rstrip())
        repair = Repair("Add the closing quote", (Splice(end, end, "'" if token.text[0] == "'" else '"'),))
        self.flaws.append(Flaw("This string has no closing quote.", token.start, end, repair=repair))

    def message(self, name: _Token) -> Node:
        opener = self.take()
        children: list[Node] = []
        if len(self.open) >= MAX_DEPTH:
            self.flaws.append(Flaw(f"Blocks are nested more than {MAX_DEPTH} deep.", name.start, opener.end))
            self.token = self.next = self.scan(len(self.text) - self.base)
            self.take()
        self.open.append(name.text)
        while self.token.kind not in ("}", ">", "end") and not self.at_next_layer():
            if self.at_field():
                children += self.field()
            else:
                self.skip_stray()
        self.open.pop()
        closer = _CLOSERS[opener.kind]
        closed = self.token.kind in ("}", ">")
        if closed and (found := self.take()).kind != closer:
            repair = Repair(f"Write {closer}", (Splice(found.start, found.end, closer),))
            self.flaws.append(Flaw(f"Expected `{closer}` here.", found.start, found.end, repair=repair))
        if not closed and all(child.closed for child in children) and len(self.open) < MAX_DEPTH:
            self.missing_closer(name, closer)
        return Node(name.text, name.start, self.consumed, opener.start, self.consumed, "", children, closed)

    def missing_closer(self, name: _Token, closer: str) -> None:
        newline = "\r\n" if "\r\n" in self.text[self.base : self.base + self.consumed] else "\n"
        repair = Repair(f"Add the closing {closer}", (Splice(self.consumed, self.consumed, newline + closer),))
        self.flaws.append(Flaw(f"`{name.text}` has no closing `{closer}`.", name.start, name.end, repair=repair))


def excerpt(text: str, limit: int = 40) -> str:
    """The start of the user's text, on one line and printable, to quote in a message."""
    line = "".join(letter if letter.isprintable() else "?" for letter in " ".join(text[: 4 * limit].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"
