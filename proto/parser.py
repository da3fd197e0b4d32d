"""An error-tolerant parser of prototxt, which knows positions but nothing of the schema.

Text is cut into blocks, one for each top-level field, with the comments above it and the rest of its last line.
Comments that stand apart make a block of their own, so that they stay where they are when a layer goes.
Positions count from the start of the block, so a block stays valid wherever it moves.
"""

import re
from typing import NamedTuple

from .errors import BlobwireError
from .limits import MAX_BLOCK_WORDS, MAX_DEPTH, MAX_MISTAKES
from .syntax import Flaw, Node, Parsed, Repair, Splice, cited, excerpt
from .tokens import PUNCTUATION, REST_OF_LINE, TOKEN

_COMMENT_LINE = re.compile(r"(?:#|//)[^\n]*\n?(?=(?P<gap>[ \t\r]*\n)?)")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_CLOSERS = {"{": "}", "<": ">"}


def parse_block(text: str, start: int) -> Parsed:
    """Parse the block that begins at `start`, which is before the end of the text."""
    return _Parser(text, start).block()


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
        return _Token(PUNCTUATION.get(text, text) if kind == "mark" else kind, text, end - len(text), end)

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
        rest = REST_OF_LINE.match(self.text, self.base + self.consumed)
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
            message = f'This "{stray}" closes nothing.'
        elif _NAME.fullmatch(first.text) and len(stray.split()) <= 2:
            message = f'Expected ":" or "{{" after "{excerpt(first.text)}".'
        else:
            message = f"Expected a field name, but found {cited(stray)}."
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
            self.flaws.append(Flaw(f'The list of "{name.text}" needs a "," or a "]".', bracket.start, self.consumed))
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
            self.flaws.append(Flaw(f'"{name.text}" has no value.', name.start, start))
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
            self.flaws.append(Flaw(f'Expected "{closer}" here.', found.start, found.end, repair=repair))
        if not closed and all(child.closed for child in children) and len(self.open) < MAX_DEPTH:
            self.missing_closer(name, closer)
        return Node(name.text, name.start, self.consumed, opener.start, self.consumed, "", children, closed)

    def missing_closer(self, name: _Token, closer: str) -> None:
        newline = "\r\n" if "\r\n" in self.text[self.base : self.base + self.consumed] else "\n"
        repair = Repair(f"Add the closing {closer}", (Splice(self.consumed, self.consumed, newline + closer),))
        self.flaws.append(Flaw(f'"{name.text}" has no closing "{closer}".', name.start, name.end, repair=repair))
