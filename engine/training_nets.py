"""A solver's training net and test nets, and the weights that they start from."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from ..proto import prototxt
from ..proto.errors import BlobwireError
from ..proto.messages import NetParameter, NetState, SolverParameter
from .checks.learning import zero_weights
from .checks.solver import NET_FIELDS
from .log import log
from .net import Net
from .paths import find_input
from .problems import Severity, raise_errors
from .reports import LayerReport
from .weights import LoadReport


class TrainingNets:
    def __init__(self, settings: SolverParameter, folder: Path | None, **options: Any) -> None:
        self.all: list[Net] = []  # the training net comes first
        self._untrained: dict[Net, list[str]] = {}  # for each test net, the layers that get no weights
        training, tests = _chosen_nets(settings, folder)
        try:
            for definition, place, state in (training, *tests):
                net = Net(definition, state.phase, level=state.level, stages=state.stage, folder=place, **options)
                self.all.append(net)
        except BaseException:
            self.close()
            raise

    def share_weights(self) -> None:
        """From the first call on, the test nets use the training net's very parameters."""
        if not self._untrained:
            self._untrained = {net: net.share_with(self.all[0]) for net in self.all[1:]}

    def fine_tune(self, path: str | Path) -> LoadReport:
        log.info("Finetuning from %s", path)
        self.share_weights()
        report = self.all[0].load_weights(path)
        for net, names in self._untrained.items():
            if any(name in report.unused for name in names):
                self._untrained[net] = [name for name in net.load_weights(path).missing if name in names]
        for name in report.unused:
            log.info("Ignoring source layer %s", name)
        log.info("Loaded: %s. Left as they were: %s.", ", ".join(report.loaded), ", ".join(report.missing) or "none")
        return report

    def check_can_learn(self) -> None:
        training = self.all[0]
        nodes = {id(node.layer): node for node in training.nodes}
        # A script may stand in for the loss, by writing an output's diff.
        is_steered = any(training.blobs[name].diff_buffer.pinned for name in training.outputs)
        if not (training.analysis.has_loss or (is_steered and training.definition.force_backward)):
            raise BlobwireError("The training net has no loss, so it cannot learn. Add one, such as SoftmaxWithLoss.")

        def is_zero(report: LayerReport, position: int) -> bool:
            return not nodes[id(report.layer)].learnables[position].blob.data_buffer.memory.any()

        raise_errors(
            dataclasses.replace(problem, severity=Severity.ERROR, layer=report.spec.name, index=report.index)
            for report, problem in zero_weights(training.analysis, is_zero)
        )

    def warn_of_untrained(self) -> None:
        for index, names in enumerate(self._untrained.values()):
            if names:
                reason = "since the training net has no layer of that name"
                log.warning("Test net #%d gets no weights for %s, %s.", index, ", ".join(names), reason)

    def close(self) -> None:
        for net in self.all:
            net.close()


class _Choice(NamedTuple):
    definition: NetParameter
    folder: Path | None  # for the relative paths in it
    state: NetState  # to be merged into the definition's own


def _choice(source: str | NetParameter, folder: Path | None, phase: str, override: NetState) -> _Choice:
    if isinstance(source, str):
        path = find_input(source, folder)
        source, folder = prototxt.read_net(path), path.parent
    state = NetState(phase=phase, level=source.state.level)
    state.MergeFrom(override)
    return _Choice(source, folder, state)


def _chosen_nets(settings: SolverParameter, folder: Path | None) -> tuple[_Choice, list[_Choice]]:
    """The training net and the test nets, for settings without errors."""
    shared = next(getattr(settings, name) for name in NET_FIELDS if settings.HasField(name))
    sources: list[str | NetParameter] = [*settings.test_net_param, *settings.test_net]
    sources += [shared] * (len(settings.test_iter) - len(sources))
    states = settings.test_state or [NetState()] * len(sources)
    tests = [_choice(source, folder, "TEST", state) for source, state in zip(sources, states, strict=True)]
    return _choice(shared, folder, "TRAIN", settings.train_state), tests
