"""The blocks that a document is made of, and reparsing that keeps the identity of each."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from google.protobuf.message import Message

from .errors import BlobwireError
from .limits import MAX_LAYERS
from .messages import LayerParameter, NetParameter, V1LayerParameter
from .parser import parse_block
from .reading import fill
from .syntax import Flaw, Node, Parsed

_ids = count(1)
_LAYER_START = re.compile(r"layers? *:? *\{")


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class Block:
    """A top-level field with its comments. `message` is a root message that holds this field alone."""

    id: int
    text: str
    nodes: list[Node]
    message: Message
    flaws: list[Flaw]
    layer: LayerParameter | V1LayerParameter | None
    newlines: int

    @property
    def name(self) -> str:
        return self.nodes[0].name if self.nodes else ""


def read_block(text: str, start: int, kind: type[Message]) -> Block:
    return _block_of(parse_block(text, start), kind)


def _block_of(parsed: Parsed, kind: type[Message]) -> Block:
    message = kind()
    flaws = fill(message, parsed)
    layers: list[Any] = [*message.layer, *message.layers] if isinstance(message, NetParameter) else []
    if len(layers) > 1:
        flaws.append(Flaw("Write each layer as a block of its own, not in a list.", parsed.nodes[0].start, 0))
    layer = layers[0] if layers else None
    return Block(next(_ids), parsed.text, parsed.nodes, message, flaws, layer, parsed.text.count("\n"))


def check_count(blocks: int) -> None:
    if blocks > MAX_LAYERS:
        raise BlobwireError(f"It has more than the limit of {MAX_LAYERS:,} layers and other top-level fields.")


def reparse(old: Sequence[Block], text: str, kind: type[Message]) -> list[Block]:
    """The blocks of `text`, reusing those of `old` that stand unchanged at its start and end."""
    first = position = 0
    while first < len(old) and text.startswith(old[first].text, position):
        position += len(old[first].text)
        first += 1
    if first:  # where a block ends depends on what follows it
        first -= 1
        position -= len(old[first].text)
    unchanged = {len(text): len(old)}
    end = len(text)
    for index in range(len(old) - 1, first, -1):
        if not text.endswith(old[index].text, position, end):
            break
        end -= len(old[index].text)
        unchanged[end] = index
    check_count(len(_LAYER_START.findall(text, position, end)))  # before the time goes into parsing them
    parsed = []
    while position not in unchanged:
        parsed.append(parse_block(text, position))
        position += len(parsed[-1].text)
        check_count(len(parsed))
    fresh = [_block_of(each, kind) for each in parsed]
    last = unchanged[position]
    return [*old[:first], *_keep_identities(old[first:last], fresh), *old[last:]]


def _layer_name(block: Block) -> str:
    layer = block.layer
    if isinstance(layer, V1LayerParameter):
        return layer.name or layer.layer.name
    return layer.name if layer else ""


# From the surest sign that two blocks are the same layer to the weakest, which is their order alone.
_LIKENESSES: tuple[Callable[[Block], Hashable], ...] = (
    lambda block: block.text.strip(),
    lambda block: (_layer_name(block), str(block.layer and block.layer.include)),
    _layer_name,
    lambda block: block.layer and block.layer.type,
    lambda block: None,
)


def _keep_identities(old: Sequence[Block], fresh: list[Block]) -> list[Block]:
    spare = [block for block in old if block.layer is not None]
    waiting = [index for index, block in enumerate(fresh) if block.layer is not None]
    for likeness in _LIKENESSES:
        if not (spare and waiting):
            break
        candidates: dict[Hashable, deque[Block]] = defaultdict(deque)
        for block in spare:
            candidates[likeness(block)].append(block)
        unmatched, taken = [], set()
        for index in waiting:
            if alike := candidates.get(likeness(fresh[index])):
                twin = alike.popleft()
                taken.add(twin.id)
                fresh[index] = twin if twin.text == fresh[index].text else replace(fresh[index], id=twin.id)
            else:
                unmatched.append(index)
        spare, waiting = [block for block in spare if block.id not in taken], unmatched
    return fresh
