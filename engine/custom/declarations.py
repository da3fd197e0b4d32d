"""What a custom layer says about itself, read from its class or, without running anything, from its source."""

from __future__ import annotations

import ast
import inspect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...proto.custom_blocks import Setting, is_named_after
from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter
from ..layer import Ports
from .user_classes import CustomLayer, UserLayer

_TYPES = {kind.__name__: kind for kind in (float, int, bool, str)}
_DECLARED = tuple(CustomLayer.__annotations__)
_RESERVED = {*UserLayer.__annotations__, *dir(UserLayer)}
_WORD = re.compile(r"[A-Za-z]\w*", re.ASCII)
_NOT_LITERAL = object()


@dataclass(frozen=True)
class Body:
    """The contents of a class and of its bases below CustomLayer."""

    name: str
    help: str = ""
    values: dict[str, Any] = field(default_factory=dict)  # of attributes and methods
    annotations: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # the strings under attributes
    mistake: str = ""


@dataclass(frozen=True)
class Declaration:
    bottoms: Ports
    tops: Ports
    without_gradient: tuple[str, ...]
    is_loss: bool
    block: str
    settings: tuple[Setting, ...]
    has_usual_shapes: bool  # so that they are known without running it


def body_of_class(layer: type[CustomLayer]) -> Body:
    values: dict[str, Any] = {}
    annotations = {}
    for base in reversed([base for base in layer.__mro__ if base not in CustomLayer.__mro__]):
        values.update(vars(base))
        for name, kind in inspect.get_annotations(base).items() if issubclass(base, CustomLayer) else ():
            annotations[name] = kind if isinstance(kind, str) else inspect.formatannotation(kind)
    return Body(layer.__name__, inspect.cleandoc(layer.__doc__ or ""), values, annotations)


def bodies_in_source(source: bytes) -> Iterator[Body]:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None) or 1
        for name in re.findall(rb"^class (\w+)\([\w.]*CustomLayer\)", source, re.MULTILINE):
            yield Body(name.decode(), mistake=f"line {line} is not valid Python ({getattr(error, 'msg', error)})")
        return
    known = {"CustomLayer": Body("CustomLayer")}
    for statement in (each for each in statements if isinstance(each, ast.ClassDef)):
        bases = [known.get(ast.unparse(base).rpartition(".")[2]) for base in statement.bases]
        if base := next(filter(None, bases), None):
            known[statement.name] = body = _read_class(statement, base)
            # A base from elsewhere may bring any method.
            yield replace(body, values=dict.fromkeys(("setup", "backward")) | body.values) if bases[1:] else body


def _read_class(definition: ast.ClassDef, base: Body) -> Body:
    values, annotations, notes = dict(base.values), dict(base.annotations), dict(base.notes)
    for statement, following in itertools.pairwise([*definition.body, None]):
        match statement:
            case ast.FunctionDef(name=name):
                values[name] = _NOT_LITERAL
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                values[name] = _literal(value)
            case ast.AnnAssign(target=ast.Name(id=name), annotation=annotation, value=default):
                annotations[name] = ast.unparse(annotation)
                if default is not None:
                    values[name] = _literal(default)
                if isinstance(following, ast.Expr) and isinstance(note := _literal(following.value), str):
                    notes[name] = " ".join(note.split())
    return Body(definition.name, ast.get_docstring(definition) or "", values, annotations, notes)


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return _NOT_LITERAL


def declaration_of(body: Body) -> Declaration:
    """Raises BlobwireError with the end of a sentence."""
    if body.mistake:
        raise BlobwireError(body.mistake)
    given = {name: body.values.get(name, getattr(CustomLayer, name)) for name in _DECLARED}
    bottoms, tops = _ports("bottoms", given["bottoms"]), _ports("tops", given["tops"])
    labels = _ports("without_gradient", given["without_gradient"]).names
    if not set(labels) <= set(bottoms.names):
        raise BlobwireError("without_gradient may name only its bottoms")
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", body.name)
    block = given["block"] or f"{words.lower()}_param"
    if not (isinstance(block, str) and _WORD.fullmatch(block) and is_named_after(block, body.name)):
        raise BlobwireError("its block must be the start of its name, in plain letters, followed by _param")
    if block in LayerParameter.DESCRIPTOR.fields_by_name:
        raise BlobwireError(f"Caffe has a block called {block} already")
    names = [name for name, kind in body.annotations.items() if name not in _DECLARED and "ClassVar" not in kind]
    return Declaration(
        bottoms,
        tops,
        labels if "backward" in body.values else bottoms.names,
        given["is_loss"] is True,
        block,
        tuple(_setting(name, body) for name in names if not name.startswith("_")),
        body.values.keys().isdisjoint(("setup", "reshape")),
    )


def _ports(name: str, given: Any) -> Ports:
    if not isinstance(given, tuple | list) or not all(isinstance(each, str) for each in given):
        raise BlobwireError(f'{name} must be written as a list of names, such as ["a", "b"]')
    optional = len(list(itertools.takewhile(lambda each: each.endswith("?"), reversed(given))))
    return Ports(tuple(each.rstrip("?.") for each in given), optional, bool(given) and "..." in given[-1])


def _setting(name: str, body: Body) -> Setting:
    if name in _RESERVED or not _WORD.fullmatch(name):
        raise BlobwireError(f"a setting cannot be called {name}")
    written = body.annotations[name].replace("typing.", "")
    item = match[1] if (match := re.fullmatch(r"[Ll]ist\[(.*)\]", written)) else written
    choices = tuple(re.findall(r"""['"](.*?)['"]""", item)) if item.startswith("Literal[") else ()
    kind = str if choices and all(map(_WORD.fullmatch, choices)) else _TYPES.get(item)
    if kind is None:
        raise BlobwireError(f"the setting {name} must be a float, int, bool, str, Literal of words, or list of one")
    default = body.values.get(name)
    values = default if match and isinstance(default, list | tuple) else [default]
    is_right = bool(match) == (values is default) and all(_suits(value, kind, choices) for value in values)
    if name in body.values and not is_right:
        raise BlobwireError(f"the default of {name} must be written as a plain {written}")
    return Setting(name, kind, bool(match), tuple(dict.fromkeys(choices)), default, body.notes.get(name, ""))


def _suits(value: Any, kind: type, choices: tuple[str, ...]) -> bool:
    if choices:
        return value in choices
    return -(2**31) <= value < 2**31 if type(value) is int and kind in (int, float) else type(value) is kind
