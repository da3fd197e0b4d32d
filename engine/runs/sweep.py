"""One run for each combination of some settings' values."""

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...proto.document import SolverDocument
from ...proto.errors import BlobwireError
from ...proto.field_edits import field_path
from ...proto.messages import LayerParameter, SolverParameter
from ...proto.net_document import NetDocument
from ...proto.syntax import FieldPath
from ...proto.values import closest
from ..check import check_document
from ..layer import DataFacts, SourceLayer
from ..layers import layer_types
from ..problems import Severity
from ..progress import Progress, no_progress
from .frozen import seed_of
from .planning import queue_run
from .run import Run

MOST_TRIALS = 500
_VALUE = re.compile(r'"([^"]*)"|([^\s,;，；、\[\]]+)')
_NOT_SETTINGS = ("net", "train_net", "net_param", "train_net_param", "test_net_param", "snapshot_prefix")


class Variation(NamedTuple):
    field: str  # of the solver, as "base_lr"; or of a layer, as "ip1.num_output" or "conv1.param[0].lr_mult"
    values: Sequence[str]  # as they would be typed


class Trial(NamedTuple):
    net: NetDocument
    solver: SolverDocument
    varied: dict[str, str]


def read_values(text: str) -> list[str]:
    """From a list with commas, semicolons or spaces."""
    mixes_commas = re.search(r"\d,\d", text) and re.search(r"\d(,?\s+|\s*;\s*)-?\d", text)
    if mixes_commas or re.search(r"(?<![\w.])\d+,0\d", text):
        raise BlobwireError(f'The commas in "{text}" are ambiguous. Write a list such as 0.01, 0.5, 1000.')
    return list(dict.fromkeys(quoted or word for quoted, word in _VALUE.findall(text)))


def sweepable_fields(net: NetDocument) -> list[str]:
    """The solver's fields, and then those of each layer's own settings, by their shortest names."""
    fields = SolverParameter.DESCRIPTOR.fields
    names = [field.name for field in fields if not field.message_type and field.name not in _NOT_SETTINGS]
    for layer in net.message.layer:
        names += (f"{layer.name}.{name}" for name in _short_names(layer))
    return list(dict.fromkeys(names))


def _short_names(layer: LayerParameter) -> dict[str, FieldPath]:
    kind = layer_types().get(layer.type)
    found: dict[str, FieldPath] = {}
    for block in reversed(kind.blocks if kind else ()):
        if described := LayerParameter.DESCRIPTOR.fields_by_name.get(block):
            found |= {".".join(path): (block, *path) for path in _leaves(described)}
    # Data layers have outdated twins of transform_param's fields, which have no effect.
    return found | {name: ("transform_param", name) for name in ("scale", "mirror", "crop_size", "mean_file")
                    if name in found and kind and "transform_param" in kind.blocks}  # fmt: skip


def _leaves(block: Any) -> Iterator[tuple[str, ...]]:
    for field in block.message_type.fields if block.message_type else ():
        if not field.message_type:
            yield (field.name,)
        elif not field.is_repeated:
            yield from ((field.name, *rest) for rest in _leaves(field))


def _is_field(schema: Any, path: FieldPath) -> bool:
    field = None
    for step in path:
        if isinstance(step, int):
            if not (field and field.is_repeated):
                return False
        elif (field := schema.fields_by_name.get(step) if schema else None) is None:
            return False
        else:
            schema = field.message_type
    return field is not None and schema is None


def _with(trial: Trial, field: str, value: str) -> Trial:
    net, solver, varied = trial.net, trial.solver, trial.varied | {field: value}
    owners = [layer for layer in net.layers if field.startswith(f"{layer.message.name}.")]
    changes = []
    for layer in owners:
        rest = field.removeprefix(f"{layer.message.name}.")
        if _is_field(LayerParameter.DESCRIPTOR, path := _short_names(layer.message).get(rest) or field_path(rest)):
            changes.append((layer.id, path, value))
    if changes:
        return Trial(net.set_in_layers(changes), solver, varied)
    if _is_field(SolverParameter.DESCRIPTOR, path := field_path(field)) and path[0] not in _NOT_SETTINGS:
        return Trial(net, solver.set(path, value), varied)
    guess = closest(field, sweepable_fields(net))
    hint = f'Did you mean "{guess}"?' if guess else 'Fields are named like "base_lr" and "ip1.num_output".'
    raise BlobwireError(f'There is no field "{field}" to vary. {hint}')


def make_trials(
    net: NetDocument, solver: SolverDocument, variations: Sequence[Variation], *, only_first: bool = False
) -> list[Trial]:
    """All share one seed, unless that is varied, so that they differ in nothing else."""
    fields = [variation.field for variation in variations]
    for field, values in variations:
        if fields.count(field) > 1 or not values:
            raise BlobwireError(f'"{field}" is given twice.' if values else f'Give some values for "{field}".')
    if (count := math.prod(len(variation.values) for variation in variations)) > MOST_TRIALS:
        raise BlobwireError(f"That makes {count:,} runs, and a sweep can have at most {MOST_TRIALS}.")
    trials = [Trial(net, solver.set("random_seed", seed_of(solver)), {})]
    for field, values in variations:
        pairs = itertools.product(trials, values[:1] if only_first else values)
        trials = [_with(trial, field, value) for trial, value in pairs]
    return trials


def queue_sweep(
    project_folder: Path,
    net: NetDocument,
    solver: SolverDocument,
    variations: Sequence[Variation],
    *,
    weights: Iterable[Path] = (),
    progress: Progress = no_progress,
) -> list[Run]:
    """Every combination is checked first. If one cannot train, none is queued."""
    trials, weights = make_trials(net, solver, variations), list(weights)
    probed: dict[Hashable, DataFacts] = {}

    def facts(layer: SourceLayer) -> DataFacts:
        if (key := layer.probe_key()) not in probed:
            probed[key] = layer.probe(project_folder)
        return probed[key]

    for number, trial in enumerate(trials):
        progress("Checking each run", number, len(trials))
        problems = check_document(trial.net, facts, solver=trial.solver).problems
        if error := next((problem for problem in problems if problem.severity is Severity.ERROR), None):
            settings = ", ".join(f"{field} = {value}" for field, value in trial.varied.items())
            raise BlobwireError(f"With {settings}: {error}")
    return [queue_run(project_folder, net, solver, weights=weights, varied=varied) for net, solver, varied in trials]
