"""The net's text, which follows the selection, and the solver's."""

from collections.abc import Iterable

from ...canvas.model import EditorModel
from ...engine.problems import Problem
from ...proto.document import Document, Span
from .pane import TextPane


class NetText(TextPane):
    def __init__(self, model: EditorModel) -> None:
        super().__init__(model, model.selection_changed)
        self._followed: tuple[int, ...] = ()

    @property
    def document(self) -> Document:
        return self.model.net

    def write(self, text: str) -> None:
        self.model.set_net_text(text)

    def owns(self, problem: Problem) -> bool:
        return not problem.in_solver

    def selected_spans(self) -> list[Span]:
        return [self.model.net.locate_in_layer(layer) for layer in self.model.selection]

    def blobs(self) -> Iterable[str]:
        return dict.fromkeys(top for layer in self.model.net.layers for top in layer.message.top)

    def cursor_moved(self) -> None:
        if self.edit.hasFocus():
            layer = self.model.net.layer_at(self.offset)
            self.model.select([] if layer is None else [layer])

    def refresh(self) -> None:
        super().refresh()
        selection, is_new = self.model.selection, self.model.selection != self._followed
        self._followed = selection
        if selection and is_new and not self._is_busy:
            span = self.model.net.locate_in_layer(selection[-1])
            with self.quietly():
                self.edit.setTextCursor(self.edit.cursor_at(span.line))
            self.edit.verticalScrollBar().setValue(span.line - 3)
            self._explain()


class SolverText(TextPane):
    @property
    def document(self) -> Document:
        return self.model.solver

    def write(self, text: str) -> None:
        self.model.set_solver_text(text)

    def owns(self, problem: Problem) -> bool:
        return problem.in_solver
