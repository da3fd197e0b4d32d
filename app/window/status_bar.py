"""The net's costs on the left, and how training is going on the right."""

from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar

from ...canvas.model import EditorModel
from ...engine.problems import counted
from ..training.control import State, Training
from ..training.kernels import KernelCache
from ..widgets.parts import label, show_progress
from ..widgets.quantities import duration, short_bytes, short_count


class StatusBar(QStatusBar):
    def __init__(self, model: EditorModel, training: Training, kernels: KernelCache) -> None:
        super().__init__(sizeGripEnabled=False)
        self.model, self.training, self.kernels = model, training, kernels
        self.costs, self.activity = label(), label()
        self.costs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.costs.setToolTip("Multiply-adds are for one forward pass over a batch. Memory is an estimate.")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(140)
        self.addWidget(self.costs, 1)
        self.addPermanentWidget(self.activity)
        self.addPermanentWidget(self.bar)
        self.setContentsMargins(4, 0, 10, 0)
        model.report_changed.connect(self._show_costs)
        for signal in (training.state_changed, training.progressed, kernels.progressed):
            signal.connect(self._show_activity)
        self._show_activity()

    def _show_costs(self) -> None:
        graph, report = self.model.shown
        layers, analysis = graph.net.layers, next(iter(report.analyses), None)
        parts = [counted(len(layers), "layer")] if layers else []
        if analysis and analysis.blob_bytes and None not in analysis.blobs.values():  # else the sums are too low
            parts += [
                f"{short_count(analysis.parameter_count)} parameters",
                f"{short_count(analysis.multiply_adds)} multiply-adds",
                f"{short_bytes(analysis.memory_bytes)} to {'train' if analysis.trains else 'run'}",
            ]
        self.costs.setText("  ·  ".join(parts))

    def _show_activity(self) -> None:
        text, progress = self._activity()
        self.activity.setText(text)
        self.bar.setVisible(progress is not None)
        show_progress(self.bar, *progress or (0, 1))

    def _activity(self) -> tuple[str, tuple[int, int] | None]:
        state, status = self.training.state, self.training.status
        if self.kernels.progress:
            return "Preparing the engine for this processor (only this once)", self.kernels.progress
        if state is State.STOPPING:
            return "Stopping…", (0, 0)
        if status is None:
            return ("", None) if state is State.IDLE else ("Starting…", (0, 0))
        place, progress = f"{status.iteration:,} of {status.max_iter:,}", (status.iteration, status.max_iter)
        if state is State.IDLE:
            outcome = "failed" if self.training.error else "stopped" if progress[0] < progress[1] else "finished"
            outcome = "diverged" if self.training.has_diverged else outcome
            name = self.training.run.name if self.training.run else ""
            return f"Run {name} {outcome} at iteration {status.iteration:,}", None
        if state is State.PAUSED:
            return f"Paused at iteration {place}", progress
        parts = [f"Iteration {place}"]
        if status.seconds_left is not None:
            parts += [f"{status.images_per_second:,.{status.images_per_second < 10:d}f} images/s"]
            parts += [f"{duration(status.seconds_left)} left"]
        return "  ·  ".join(parts), progress
