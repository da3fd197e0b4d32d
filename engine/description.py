"""What can be said of one layer from its settings and its bottoms' shapes. Editing repeats this, so it is cached."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf.message import Message

from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter
from ..proto.values import closest
from .buffer import Shape
from .checks.ignored_settings import with_ignored_settings
from .fillers import check_filler, filler_advice
from .foreseen_shapes import foreseen_tops
from .fork_layers import FORK_OF, SAME_AS
from .layer import MOST_AXES, MOST_ELEMENTS, DataFacts, Layer, Parameter, Ports, SourceLayer
from .layers import layer_types
from .problems import CodeError, Edit, FieldPath, Fix, LayerError, Problem, Severity, counted, format_shape, setting_fix

# Gives None while the facts are unknown, and raises BlobwireError if the source cannot be read.
Facts = Callable[[SourceLayer], DataFacts | None]


@dataclass(frozen=True)
class Running:
    """The facts for a net that is built to run, which alone may run its layers' Python code."""

    folder: Path | None

    def __call__(self, layer: SourceLayer) -> DataFacts:
        return layer.probe(self.folder)


@dataclass
class Description:
    """Shared between analyses, so never changed once it is returned."""

    tops: list[Shape | None]  # None where the shape is unknown
    loss_weights: list[float]  # for each top
    layer: Layer | None = None  # None if the type is unknown or the settings are wrong
    parameters: Sequence[Parameter] = ()
    multiply_adds: int = 0
    learns: bool = False
    problems: list[Problem] = field(default_factory=list)


def describe(spec: LayerParameter, phase: int, bottoms: Sequence[Shape | None], facts: Facts) -> Description:
    kind = layer_types().get(spec.type)
    if (kind is not None and (issubclass(kind, SourceLayer) or kind.runs_user_code)) or spec.blobs:
        return _describe(spec, kind, phase, bottoms, facts)
    return _describe_cached(spec.SerializePartialToString(), kind, phase, tuple(bottoms))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2**15)
def _describe_cached(spec: bytes, kind: type[Layer] | None, phase: int, bottoms: Sequence[Shape | None]) -> Description:
    return _describe(LayerParameter.FromString(spec), kind, phase, bottoms, lambda layer: None)


def _describe(
    spec: LayerParameter, kind: type[Layer] | None, phase: int, bottoms: Sequence[Shape | None], facts: Facts
) -> Description:
    is_loss = kind is not None and kind.is_loss
    tops = len(spec.top) or int(is_loss)
    found = Description([None] * tops, [*(spec.loss_weight or [float(is_loss)]), *[0.0] * tops][:tops])
    try:
        if kind is None:
            raise _unknown_type(spec.type)
        _check_common_fields(spec, kind, tops)
        found.layer = kind(spec, phase)
        found.problems += found.layer.advice()
        _add_shapes(found, found.layer, bottoms, facts)
    except CodeError:
        raise
    except LayerError as error:
        found.problems.append(error.problem)
    except BlobwireError as error:
        found.problems.append(Problem(Severity.ERROR, str(error)))
    if found.tops[:1] == [None] and not hasattr(found.layer, "facts"):
        foreseen = foreseen_tops(spec, bottoms)[:tops]
        found.tops[: len(foreseen)] = foreseen
        if foreseen and isinstance(found.layer, SourceLayer):
            found.layer.facts = DataFacts(tuple(shape[1:] for shape in foreseen), count=0)
    if kind is not None:
        found.problems = with_ignored_settings(found.problems, spec, kind)
    return found


def _add_shapes(found: Description, layer: Layer, given: Sequence[Shape | None], facts: Facts) -> None:
    if isinstance(layer, SourceLayer):
        if (known := facts(layer)) is None:
            return
        layer.facts = known
    bottoms, params = [shape for shape in given if shape is not None], layer.spec.param
    if len(bottoms) < len(given):
        return
    if layer.runs_user_code and isinstance(facts, Running):
        layer.load(facts.folder)
    if not layer.knows_shapes:
        return
    tops, parameters = checked_shapes(layer, bottoms)
    found.tops[: len(tops)] = tops[: len(found.tops)]
    found.parameters, found.multiply_adds = parameters, layer.multiply_adds(bottoms, tops)
    found.learns = any(each.learned and (n >= len(params) or params[n].lr_mult) for n, each in enumerate(parameters))
    found.problems += layer.shape_advice(bottoms)
    found.problems += _shapes_that_caffe_refuses(layer, bottoms, tops[: len(found.tops)])
    for parameter in {parameter.field: parameter for parameter in reversed(parameters)}.values():
        check_filler(parameter.filler, parameter.shape, parameter.field)
        found.problems += filler_advice(parameter.filler, parameter.shape, parameter.field)
    if (tops or not found.tops) and len(params) > len(parameters):
        message = f"It has {counted(len(params), 'param block')} for {counted(len(parameters), 'parameter')}."
        extra = [("param", position) for position in reversed(range(len(parameters), len(params)))]
        raise LayerError(message, extra[-1], Fix("Remove the extra param", tuple(Edit(path, None) for path in extra)))


def _shapes_that_caffe_refuses(layer: Layer, bottoms: Sequence[Shape], tops: Sequence[Shape]) -> Iterator[Problem]:
    if bottoms and len(bottoms[0]) > layer.caffe_most_axes:
        message = f"Caffe 1.0 takes at most {layer.caffe_most_axes} axes here, not {format_shape(bottoms[0])}."
        yield Problem(Severity.NOT_IN_CAFFE, message, ("bottom", 0))
    if empty := [shape for shape in tops if not all(shape) and all(map(all, bottoms))]:
        message = f"It makes an empty blob ({format_shape(empty[0])}), at which Caffe stops."
        yield Problem(Severity.NOT_IN_CAFFE, message, layer.blocks[:1])


def checked_shapes(layer: Layer, bottoms: Sequence[Shape]) -> tuple[Sequence[Shape], Sequence[Parameter]]:
    tops, parameters = layer.top_shapes(bottoms), layer.parameters(bottoms)
    for shape in (*tops, *(parameter.shape for parameter in parameters)):
        if len(shape) > MOST_AXES:
            raise LayerError(f"It would make a blob with {len(shape)} axes; the limit is {MOST_AXES}.")
        if math.prod(filter(None, shape)) > MOST_ELEMENTS:
            raise LayerError(f"It would make a blob of {format_shape(shape)}; the limit is {MOST_ELEMENTS:,} values.")
    return tops, parameters


def _unknown_type(name: str) -> LayerError:
    if not name:
        return LayerError("It has no type.", ("type",))
    if name in SAME_AS:
        message = f"{name} is a layer of {FORK_OF[name]}. {SAME_AS[name]} does the same."
        return LayerError(message, ("type",), setting_fix(("type",), SAME_AS[name]))
    if name in FORK_OF:
        return LayerError(f"{name} is a layer of {FORK_OF[name]}. It can be edited here, but not run.", ("type",))
    squeezed = name.replace("_", "").lower()
    if guess := closest({"softmaxloss": "SoftmaxWithLoss"}.get(squeezed, squeezed), layer_types()):
        message = f'There is no layer type "{name}". Did you mean "{guess}"?'
        return LayerError(message, ("type",), setting_fix(("type",), guess))
    return LayerError(f'There is no layer type "{name}".', ("type",))


def _check_ports(ports: Ports, count: int, side: str) -> None:
    if ports.allows(count):
        return
    most = len(ports.names)
    if ports.more:
        wanted = f"at least {counted(ports.least, side)}"
    else:
        wanted = (f"{ports.least} to " if ports.optional else "") + counted(most, side)
    names = f" ({', '.join(ports.names)})" if most > 1 else ""
    extra = tuple(Edit((side, position), None) for position in reversed(range(most, count)))
    fix = Fix(f"Remove the extra {side}", extra) if extra else None
    advice = " A bottom is an input: wire another layer into it." if side == "bottom" and not count else ""
    raise LayerError(f"It needs {wanted}{names}, and has {count}.{advice}", (side,), fix)


def _check_common_fields(spec: LayerParameter, kind: type[Layer], tops: int) -> None:
    _check_ports(kind.bottoms, len(spec.bottom), "bottom")
    _check_ports(kind.tops, tops, "top")
    if spec.include and spec.exclude:
        message = "It has both include and exclude rules; use one kind."
        raise LayerError(message, ("exclude",), setting_fix(("exclude",), None))
    for name, side, count in (("loss_weight", "top", tops), ("propagate_down", "bottom", len(spec.bottom))):
        if (given := len(getattr(spec, name))) not in (0, count):
            message = f"It has {counted(given, name)} for {counted(count, side)}; give one each."
            raise LayerError(message, (name,), setting_fix((name,), None))
    _check_finite(spec, ())


def _check_finite(message: Message, path: FieldPath) -> None:
    for described, given in message.ListFields():
        if described.type not in (described.TYPE_FLOAT, described.TYPE_MESSAGE) or described.name == "blobs":
            continue
        for position, value in enumerate(given if described.is_repeated else [given]):
            place = (*path, described.name, position) if described.is_repeated else (*path, described.name)
            if not isinstance(value, float):
                _check_finite(value, place)
            elif math.isnan(value) or (math.isinf(value) and place[0] != "clip_param"):
                raise LayerError(f"{described.name} is {value}; it must be a finite number.", place)
