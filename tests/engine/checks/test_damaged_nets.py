"""Whatever is done to a net, its problems have lines, their fixes work, and without an error it runs."""

import random

import pytest

from blobwire.engine import Net
from blobwire.engine.check import apply_fix, check_document
from blobwire.engine.problems import Severity
from blobwire.proto.document import SolverDocument
from blobwire.proto.net_document import NetDocument
from tests.engine.layers.cases import COMPUTING
from tests.engine.layers.nets import parse_net
from tests.engine.layers.random_nets import random_graph


def damage(chance, net):
    position = chance.randrange(1, len(net.layer))
    layer, blobs = net.layer[position], [top for each in net.layer for top in each.top]
    match chance.randrange(9):
        case 0:
            del net.layer[position]
        case 1:
            layer.bottom[-1:] = [chance.choice([*blobs, "", "dta"])]
        case 2:
            layer.top[:1] = [chance.choice([*blobs, *layer.bottom])]
        case 3:
            layer.type = chance.choice(sorted(COMPUTING))
        case 4:
            chance.choice([layer.include, layer.exclude]).add(phase=chance.choice(["TRAIN", "TEST"]))
        case 5:
            net.layer.append(layer)
        case 6:
            layer.propagate_down.extend(chance.random() < 0.5 for _ in layer.bottom)
        case 7:
            for each in (layer, chance.choice(net.layer)):
                each.param.add(name="w")
        case 8:
            layer.bottom.append(chance.choice(blobs))


def report_of(document):
    return check_document(document, lambda layer: None)


@pytest.mark.parametrize("seed", range(12))
def test_damaged_net(seed):
    text, chance = random_graph(seed), random.Random(seed)
    for _ in range(8):
        net = parse_net(text)
        for _ in range(chance.choice([1, 1, 3])):
            damage(chance, net)
        report = report_of(document := NetDocument(str(net)))
        for problem in report.problems:
            assert problem.line or problem.layer is None, problem
            if problem.fix:
                fixed = apply_fix(problem, document, SolverDocument())[0]
                left = [(each.index, each.field, each.message) for each in report_of(fixed).problems]
                assert (problem.index, problem.field, problem.message) not in left, (problem, document.text)
        if all(problem.severity is not Severity.ERROR for problem in report.problems):
            with Net(net, report.analyses[0].state.phase) as running:
                running.forward()
                running.backward()
