"""A sound net and solver, and the means to make one mistake in them and see what is said."""

from typing import NamedTuple

from blobwire.engine.analysis import probe_now
from blobwire.engine.check import apply_fix, check_document
from blobwire.proto.document import SolverDocument
from blobwire.proto.net_document import NetDocument

NET = """\
layer { name: "train" type: "Data" top: "data" top: "label"
  include { phase: TRAIN }
  transform_param { scale: 0.5 }
  data_param { source: "train" batch_size: 8 backend: LMDB } }
layer { name: "test" type: "Data" top: "data" top: "label"
  include { phase: TEST }
  transform_param { scale: 0.50 }
  data_param { source: "test" batch_size: 5 backend: LMDB } }
layer { name: "conv" type: "Convolution"
  bottom: "data" top: "conv"
  convolution_param { num_output: 4
    kernel_size: 3
    weight_filler { type: "msra" } } }
layer { name: "relu" type: "ReLU"
  bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling"
  bottom: "conv" top: "pool"
  pooling_param { kernel_size: 2 stride: 2 } }
# more
layer { name: "ip" type: "InnerProduct"
  bottom: "pool" top: "ip"
  inner_product_param {
    num_output: 10
    weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "ip" bottom: "label" top: "accuracy" include { phase: TEST} }
layer { name: "loss" type: "SoftmaxWithLoss"
  bottom: "ip"
  bottom: "label" top: "loss" }
"""
SOLVER = """\
net: "net.prototxt"
test_iter: 4
test_interval: 50
base_lr: 0.01
momentum: 0.9
lr_policy: "step"
gamma: 0.1
stepsize: 100
max_iter: 200
"""
LOSS = NET[NET.index('layer { name: "loss"') :]


class Mistake(NamedTuple):
    changes: dict  # text to replace, in the net or else in the solver
    severity: str
    words: str  # that the message holds
    line: str  # text on the line that is blamed; empty if the whole file is
    fix: str | None = None  # its label
    leaves: int = 0  # problems after the fix


def documents(changes):
    net, solver = NET, SOLVER
    for old, new in changes.items():
        assert (net + solver).count(old) == 1, old
        net, solver = net.replace(old, new), solver.replace(old, new)
    return NetDocument(net), SolverDocument(solver)


def problems_of(folder, net, solver):
    return check_document(net, probe_now(folder), solver=solver).problems


def assert_one_problem(folder, mistake):
    net, solver = documents(mistake.changes)
    problems = problems_of(folder, net, solver)
    assert len(problems) == 1, [str(problem) for problem in problems]
    problem = problems[0]
    assert mistake.words in problem.message
    assert (problem.severity, problem.fix and problem.fix.label) == (mistake.severity, mistake.fix)
    if mistake.line:
        assert mistake.line in (solver if problem.in_solver else net).text.splitlines()[problem.line - 1]
    if problem.fix:
        left = problems_of(folder, *apply_fix(problem, net, solver))
        assert len(left) == mistake.leaves, [str(each) for each in left]
