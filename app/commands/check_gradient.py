"""Run the custom layers in a Python file, and compare their backward passes with the slopes of their forward passes."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from ...engine.buffer import Shape
from ...engine.custom import load_layers
from ...engine.gradient_check import check_gradients
from ...engine.layers import layer_types
from ...proto.errors import BlobwireError
from ...proto.messages import LayerParameter, NetParameter
from ..flags import FlagParser, add_phase

_USUAL_SHAPE = (2, 3, 4, 5)


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("file", type=Path, help="the Python file")
    parser.add_argument("--type", help="check only this layer")
    parser.add_argument("--settings", default="", help='what its block holds, such as "key_scale: 0.5"')
    parser.add_argument(
        "--shape", type=_shape, action="append", default=[],
        help="a bottom's shape (default: 2x3x4x5); repeat it for each bottom, or the last stands for the rest",
    )  # fmt: skip
    add_phase(parser, "TRAIN", "the phase to run in (default: TRAIN)")


def _shape(text: str) -> Shape:
    sizes = re.split(r"[x×, ]+", text.strip())
    if not all(size.isdecimal() and int(size) for size in sizes):
        raise ArgumentTypeError(f"{text!r} is not a shape such as 2x3x4x5")
    return tuple(map(int, sizes))


def run(options: Namespace) -> int:
    names = [name for name in load_layers(options.file) if options.type in (None, name)]
    if not names:
        raise BlobwireError(
            f"{options.file} has no subclass of CustomLayer{f' called {options.type}' * bool(options.type)}."
        )
    passed = True
    for name in names:
        settings = options.settings or layer_types()[name].telling_settings()  # type: ignore[attr-defined]
        results = check_gradients(_net_around(name, settings, options), phase=options.phase)
        for line in [*map(str, results)] or ["It has no gradient to check."]:
            print(f"{name}{f' ({settings})' * bool(settings)}: {line}")
        passed &= all(result.passed for result in results)
    return int(not passed)


def _net_around(type_name: str, settings: str, options: Namespace) -> NetParameter:
    kind, shapes = layer_types()[type_name], options.shape or [_USUAL_SHAPE]
    layer = LayerParameter(custom_settings=f"{kind.blocks[0]} {{ {settings}\n}}")
    layer.name = layer.type = type_name
    count = max(len(kind.bottoms.names), len(options.shape))
    layer.bottom.extend(
        kind.bottoms.name(n) + (str(n + 1) if n >= len(kind.bottoms.names) else "") for n in range(count)
    )
    layer.top.extend(f"top {name}" for name in kind.tops.names)
    sizes = [{"dim": shapes[min(position, len(shapes) - 1)]} for position in range(count)]
    inputs = LayerParameter(name="inputs", type="Input", top=layer.bottom, input_param={"shape": sizes})
    return NetParameter(layer=[inputs, layer] if count else [layer])
