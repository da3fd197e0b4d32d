"""A solver's training net and test nets, and the weights that they start from."""

import dataclasses
from pathlib import Path
from typing import Any

from ..proto.errors import BlobwireError
from ..proto.messages import SolverParameter
from .checks.learning import zero_weights
from .log import log
from .net import Net
from .problems import Severity, raise_errors
from .reports import LayerReport
from .solver_nets import solver_nets
from .weights import LoadReport


class TrainingNets:
    def __init__(self, settings: SolverParameter, folder: Path | None, **options: Any) -> None:
        self.all: list[Net] = []  # the training net comes first
        self._untrained: dict[Net, list[str]] = {}  # for each test net, the layers that get no weights
        training, tests = solver_nets(settings, folder)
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
        self.share_weights()
        for index, names in enumerate(self._untrained.values()):
            if names:
                reason = "since the training net has no layer of that name"
                log.warning("Test net #%d gets no weights for %s, %s.", index, ", ".join(names), reason)

    def close(self) -> None:
        for net in self.all:
            net.close()
