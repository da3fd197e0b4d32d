"""Show a net's shapes, costs and problems without running it. The exit status is 1 if it has an error."""

import json
import math
from argparse import Namespace
from collections import Counter
from pathlib import Path

from ...engine.analysis import Analysis, probe_now
from ...engine.check import Report, check_document, describe_state
from ...engine.custom.finding import find_layers_for
from ...engine.problems import Severity, counted, format_shape
from ...engine.project import is_solver, open_with_net
from ...engine.state import net_state
from ...proto.errors import BlobwireError
from ...proto.net_document import NetDocument
from ..flags import FlagParser, add_phase, add_state
from ..terminal import format_problem
from ._tables import print_table


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("net", type=Path, help="a net; or a solver or a project's folder, to check both files")
    add_phase(parser, None, "check only this phase")
    add_state(parser)
    parser.add_switch("json", "print one JSON object, with the shapes of the first phase")


def run(options: Namespace) -> int:
    net_path, solver_path, solver = options.net, None, None
    if net_path.is_dir() or is_solver(net := NetDocument.read(net_path)):
        project, known = open_with_net(net_path)
        net_path, solver_path = project.net_path, project.solver_path
        solver = project.read_solver() if solver_path else None
        net = project.read_net(known)
    states = None
    if not (net.layers or net.diagnostics):
        raise BlobwireError(f"{net_path} has no layers.")
    if options.phase or options.stage or options.level is not None:
        phases = [options.phase] if options.phase else ["TRAIN", "TEST"]
        states = [net_state(net.message, phase, options.level or 0, options.stage) for phase in phases]
    find_layers_for(net.message.layer, net_path.parent)
    report = check_document(net, probe_now(net_path.parent), states, solver)
    counts = Counter(problem.severity for problem in report.problems)
    if options.json:
        print(json.dumps(_as_json(report)))
    else:
        for analysis in report.analyses:
            _print_layers(analysis)
        for problem in report.problems:
            print(format_problem(problem, solver_path if problem.in_solver else net_path))
        errors = counts[Severity.ERROR]
        print(
            f"{counted(errors, 'error')}, {counted(counts.total() - errors, 'warning')}." if counts else "No problems."
        )
    return int(Severity.ERROR in counts)


def _as_json(report: Report) -> dict:
    analysis = report.analyses[0]
    return {
        "blobs": analysis.blobs,
        "params": {
            layer.spec.name: [parameter.shape for parameter in layer.parameters]
            for layer in analysis.layers.values()
            if layer.parameters
        },
        "problems": [
            {"severity": problem.severity, "layer": problem.layer, "line": problem.line, "message": problem.message}
            for problem in report.problems
        ],
    }


def _print_layers(analysis: Analysis) -> None:
    rows = [("layer", "type", "tops", "parameters", "multiply-adds")]
    for layer in analysis.layers.values():
        shapes = ("?" if shape is None else format_shape(shape) for shape in layer.tops)
        tops = ", ".join(f"{name} ({shape})" for name, shape in zip(layer.spec.top, shapes, strict=False))
        costs = sum(math.prod(parameter.shape) for parameter in layer.parameters), layer.multiply_adds
        rows.append((layer.spec.name, layer.spec.type, tops, _number(costs[0]), _number(costs[1])))
    memory = f"{analysis.blob_bytes / 1e6:,.1f} MB"
    rows.append(("total", "", memory, _number(analysis.parameter_count), _number(analysis.multiply_adds)))
    print(describe_state(analysis.state))
    print_table(rows, indent="  ", right=(3, 4))
    print()


def _number(count: int) -> str:
    return f"{count:,}" if count else ""
