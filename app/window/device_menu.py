"""The choice between the CPU and the GPUs. It is the solver's own `solver_mode`, so commands follow it too."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu

from ...engine.backends.devices import CPU, Gpu, NoGpuError, find_gpu, gpus
from ..training.threads import Job
from ..widgets.appearance import set_icon
from ..widgets.parts import action

if TYPE_CHECKING:
    from .main_window import MainWindow

TOPIC = "device"


class DeviceMenu(QObject):
    """Without a GPU the menu still has an entry for one, which says what is missing."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.model = window, window.model
        self.menu, self._group = QMenu("&Device", window), QActionGroup(self)
        self.entries: dict[str, QAction] = {}
        self._add(CPU, "&CPU", self.use_cpu, "Ctrl+Alt+C")
        self._add("cuda:0", "&GPU", partial(self._try_gpu, 0), "Ctrl+Alt+G")
        window.menus["Train"].addMenu(self.menu)
        window.needs_project.append(self.menu.menuAction())
        self.button = window.toolbar.add_menu(self.menu, "Where nets are trained and run")
        set_icon(self.button, "chip")
        self._found: list[Gpu] = []
        self.model.report_changed.connect(self._show)
        window.training.started.connect(self._explain_fallback)
        window.background.submit(Job(gpus, self._list))  # NVIDIA's driver takes a while to answer

    @property
    def _wanted(self) -> int | None:
        """The number of the GPU that the solver asks for."""
        settings = self.model.solver.message
        return settings.device_id if settings.HasField("solver_mode") and settings.solver_mode == settings.GPU else None

    def use_cpu(self) -> None:
        self.window.notices.dismiss(TOPIC)
        if self._wanted is not None:
            self.model.commit("Use the CPU", solver=self.model.solver.set("solver_mode", "CPU"))

    def _add(self, device: str, text: str, run: Callable[[], object], key: str) -> None:
        entry = self.entries[device] = action(self.window, text, run, key)
        entry.setCheckable(True)
        self.menu.addAction(self._group.addAction(entry))

    def _list(self, found: list[Gpu]) -> None:
        self._found = found
        for gpu in found:
            if gpu.device not in self.entries:
                key = f"Ctrl+Alt+Shift+{gpu.number}" if gpu.number < 10 else ""
                self._add(gpu.device, "", partial(self._try_gpu, gpu.number), key)
            self.entries[gpu.device].setText(str(gpu).replace("&", "&&"))
        self._show()

    def _show(self) -> None:
        gpu = next((each for each in self._found if each.number == self._wanted), None)
        self.entries[gpu.device if gpu else CPU].setChecked(True)
        self.button.setText("CPU" if gpu is None else f"GPU {gpu.number}" if self._found[1:] else "GPU")

    def _try_gpu(self, number: int) -> None:
        self._show()
        refuse = partial(self.window.notices.tell, TOPIC, severity="warning")
        self.window.background.submit(Job(partial(find_gpu, number), self._use_gpu, refuse))

    def _use_gpu(self, gpu: Gpu) -> None:
        self.window.notices.dismiss(TOPIC)
        solver = self.model.solver.set("solver_mode", "GPU")
        if solver.message.device_id != gpu.number:
            solver = solver.set("device_id", gpu.number)
        self.model.commit(f"Use GPU {gpu.number}", solver=solver)

    def _explain_fallback(self) -> None:
        if (number := self._wanted) is not None:
            try:
                find_gpu(number)
            except NoGpuError as error:
                text = f"solver_mode is GPU, but training is on the CPU. {error}"
                self.window.notices.tell(TOPIC, text, {"Set it to CPU": self.use_cpu})
