"""The weights that the solver starts from, matched to the editor's layers as those are edited and renamed."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from ...canvas.waiting import wait_for
from ...engine.finetuning import matching
from ...engine.finetuning.matching import Entry, Match, Status
from ...engine.project import RUNS_FOLDER
from ...proto.errors import BlobwireError
from ..training.threads import Job

if TYPE_CHECKING:
    from ..window.main_window import MainWindow

TOPIC = "starting weights"
Names = dict[int, str]  # of layers, by identity


class StartingWeights(QObject):
    changed = Signal()

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.workspace, self.model = window, window.workspace, window.model
        self.path: Path | None = None  # of several, the last, which wins
        self.error = ""
        self.entries: list[Entry] | None = None  # None until the file has been read
        self._awaits_pad = False
        self._names: dict[Path, Names] = {}  # what the layers are called in each file, and in the files in each folder
        window.workspace.opened.connect(self._start_project)
        self.model.solver_changed.connect(self._follow_solver)
        self.model.report_changed.connect(self._offer_to_pad)
        self.model.report_changed.connect(self.changed)
        window.training.started.connect(self._note_run)
        window.workspace.settling.connect(self._settle)

    def matches(self) -> list[Match]:
        """Without a file, every layer starts afresh."""
        former = self._names.get(self.path) if self.path else None
        return matching.match_layers(self.model.net, self.model.report, self.entries or (), former)

    def choose(self, path: Path | None) -> None:
        self.path = None  # so that a file which has changed is read again
        label = "Start from weights" if path else "Start from scratch"
        self.model.commit(label, solver=matching.start_from(self.model.solver, path, self.workspace.folder))
        self._follow_solver()

    def _present_names(self) -> Names:
        return {layer.id: layer.message.name for layer in self.model.net.layers}

    def _start_project(self) -> None:
        self._names, self.path = {self.workspace.folder / RUNS_FOLDER: self._present_names()}, None
        self._follow_solver()

    def _note_run(self) -> None:
        order, run = self.window.training.order, self.window.training.run
        if order and run and order.net.index.keys() & self.model.net.index.keys():
            self._names[run.folder] = {layer.id: layer.message.name for layer in order.net.layers}

    def _follow_solver(self) -> None:
        paths = matching.starting_weights(self.model.solver, self.workspace.folder) if self.workspace.project else []
        if paths and paths[-1] == self.path:
            return
        self.path, self.entries, self.error = paths[-1] if paths else None, None, ""
        if path := self.path:
            known = (self._names[place] for place in (path, *path.parents) if place in self._names)
            self._names[path] = next(known, self._present_names())
            take = partial(self._take, path)
            self.window.background.submit(Job(partial(matching.read_entries, path), take, take))
        self.changed.emit()

    def _take(self, path: Path, result: list[Entry] | str) -> None:
        if path == self.path:
            self.entries, self.error = ([], result) if isinstance(result, str) else (result, "")
            self._awaits_pad = True
            self._offer_to_pad()
            self.changed.emit()

    def _offer_to_pad(self) -> None:
        """Once for each file, when the data's shapes are known. Only then does a layer without weights show."""
        if not (self._awaits_pad and self.path and self.entries) or self.model.facts.busy:
            return
        self._awaits_pad = False
        window, net, path = self.window, self.model.net.message, self.path
        is_whole = all(each.is_kept and not each.former_name for each in self.matches() if each.layer_id is not None)
        if is_whole and not window.recognizer.source and not window.consent.missing(net):
            window.recognizer.use(net, path, self.workspace.folder, path.name)

    def _settle(self, to_run: bool) -> None:
        """Files know layers only by name, so before a run or a save the solver is given one with the present names.

        A layer whose weights do not fit loses them only to a run, since the user may be in the middle of an edit.
        """
        if len(matching.starting_weights(self.model.solver, self.workspace.folder)) != 1:
            return
        wait_for(lambda: self.window.is_closed or (self.entries is not None and not (to_run and self.model.facts.busy)))
        matches = self.matches()
        misfits = [each.name for each in matches if each.status is Status.MISFIT]
        if not to_run:
            matches = [each._replace(status=Status.UNCHECKED) if each.name in misfits else each for each in matches]
        if self.path is None or not matching.needs_copy(matches):
            return
        folder = self.workspace.folder
        try:
            fitted = self.window.background.call(partial(matching.write_fitted, self.path, matches, folder))
        except BlobwireError as error:
            self.window.notices.error(TOPIC, f"The weights could not be fitted to the edited layers. {error}")
            return
        self.model.commit("Fit the weights", solver=matching.start_from(self.model.solver, fitted, folder))
        if to_run and misfits:
            text = f"The stored weights have other shapes, so these layers start afresh: {', '.join(misfits)}."
            self.window.notices.tell(TOPIC, text, severity="warning")
