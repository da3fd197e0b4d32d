"""The form of the selected layers, generated from their declaration and the schema. With none, that of the net."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import Message

from ...canvas.graph import declared_ports, layer_class
from ...canvas.model import EditorModel
from ...engine.problems import Problem, counted, format_shape
from ...proto.custom_blocks import fields_of
from ...proto.messages import LayerParameter, NetParameter, NetStateRule, ParamSpec
from ...proto.syntax import FieldPath, Node
from ..widgets.appearance import theme
from ..widgets.parts import label, tooltip
from ..widgets.quantities import milliseconds, short_bytes, short_count
from .controls import MIXED, Commit, Control, SegmentChoice
from .costs import CostTable, Times, costs_of
from .form import Form, is_about
from .outline import Entry, Heading, Item, Outline, entry, fork_items, title_of
from .rows import ProblemNote

_FIELDS = LayerParameter.DESCRIPTOR.fields_by_name
_BLOCKS = [name for name in _FIELDS if name.endswith("_param")]
_PHASE = Entry(("runs in",), "runs in", "The layer can belong to the net always, or in one phase alone.", None)
_PHASES = {"Both": [], "TRAIN": [NetStateRule(phase="TRAIN")], "TEST": [NetStateRule(phase="TEST")]}


class Inspector(Form):
    def __init__(self, model: EditorModel) -> None:
        super().__init__(model, model.selection_changed)
        self.times: Times = {}
        self._costed: tuple[int, ...] = ()
        self.table = CostTable(model)
        self.page.insertWidget(2, self.table, 100)
        self.title, self.about = label(role="title"), label(role="muted", wrap=True)
        self.costs, self.trouble = label(wrap=True), ProblemNote()
        self.trouble.fix_chosen.connect(model.apply_fix)
        self.header.setContentsMargins(12, 4, 8, 6)
        self.header.setSpacing(4)
        for part in (self.title, self.about, self.costs, self.trouble):
            part.setMinimumWidth(1)
            self.header.addWidget(part)

    def show_times(self, times: Times) -> None:
        self.times = times
        self.invalidate()

    def reveal_main_field(self) -> None:
        self.reveal(next((path for path in self.rows if str(path[0]).endswith("_param")), ("name",)))

    @property
    def layers(self) -> list[LayerParameter]:
        return [self.model.net.layer(layer) for layer in self.model.selection]

    def messages(self) -> Sequence[Message]:
        return self.layers or [self.model.net.message]

    def syntax_tree(self) -> Node | None:
        selection = self.model.selection
        return self.model.net.layer_node(selection[0]) if len(selection) == 1 else None

    def problems(self) -> list[Problem]:
        wanted = self.model.selection or (None,)
        return [each for each in self.model.problems if not each.in_solver and self.model.layer_of(each) in wanted]

    def refresh(self) -> None:
        super().refresh()
        layers = self.layers
        types = list(dict.fromkeys(layer.type or "No type" for layer in layers))
        kind = layer_class(layers[0]) if len(types) == 1 else None
        if not layers:
            title, about = "Net", "Select a layer to edit it, or drag one in from the palette."
        elif len(layers) > 1:
            title, about = counted(len(layers), "layer"), f"{', '.join(types[:6])}. A change applies to all of them."
        else:
            title = types[0]
            about = (kind.__doc__ or "") if kind else "This type is not built in. Its fields are kept as they are."
        self.title.setText(title)
        color = f"color: {theme().family(kind.family)}" if kind else ""
        if color != self.title.styleSheet():
            self.title.setStyleSheet(color)
        paragraphs = [" ".join(paragraph.split()) for paragraph in about.replace("`", "").split("\n\n")]
        self.about.setText(paragraphs[0])
        self.about.setToolTip(tooltip("\n\n".join(paragraphs)))
        self._show_costs()
        self.table.setVisible(not layers and bool(self.model.net.layers))
        self.help.setVisible(bool(layers) or "net" in self.open_folds)
        if not layers:
            self.table.fill(self._shown_times)
        rows = self.rows
        unplaced = [each for each in self.problems() if not any(is_about(each, path) for path in rows)][:3]
        self.trouble.show_problems(unplaced)

    @property
    def _shown_times(self) -> Times:
        """The deploy net, with its batch of one, is not what Profile measured."""
        return {} if self.model.shows_deploy else self.times

    def _show_costs(self) -> None:
        """A value that spoils the shapes leaves their lines empty, so that its field stays under the pointer."""
        text, selection = self._costs(), tuple(self.model.selection)
        if not text and selection == self._costed and self.costs.text():
            text = "Output unknown" + "\n" * self.costs.text().count("\n")
        self._costed = selection
        self.costs.setText(text)
        self.costs.setVisible(bool(text))

    def _costs(self) -> str:
        reports = [report for layer in self.model.selection if (report := self.model.shown_report(layer))]
        tops = [shape for report in reports for shape in report.tops if shape is not None]
        parameters, work, size = costs_of(reports)
        lines = []
        if tops:
            shapes = ", ".join(map(format_shape, tops)) + " · " if len(reports) == 1 else ""
            lines.append(f"Output {shapes}{short_bytes(size) if size else 'in place'}")
        if parameters or work:
            lines.append(f"{short_count(parameters)} parameters · {short_count(work)} multiply-adds")
        if times := [self.times[layer] for layer in self.model.selection if layer in self._shown_times]:
            forward, backward = (milliseconds(sum(each)) for each in zip(*times, strict=True))
            lines.append(f"{forward} forward · {backward} backward")
        return "\n".join(lines)

    def items(self, outline: Outline) -> list[Item]:
        layers = self.layers
        if not layers:
            common, rare = outline.split((), NetParameter.DESCRIPTOR.fields)
            return [*common, *outline.fold("net", rare)]
        items: list[Item] = [entry(("name",), _FIELDS["name"])] if len(layers) == 1 else []
        items.append(_PHASE)
        for name in _shared_blocks(layers):
            schema = fields_of(LayerParameter.DESCRIPTOR)[name].message_type
            common, rare = outline.split((name,), schema.fields if schema else ())
            if common or rare:
                items += [Heading(title_of(name), (name,)), *common, *outline.fold(name, rare)]
        items += fork_items(self.syntax_tree(), LayerParameter.DESCRIPTOR)
        items += self._parameters(outline)
        items.append(Heading("Blobs and rules"))
        if len(layers) == 1:
            items += _blobs(layers[0])
        common, rare = outline.split((), [_FIELDS[name] for name in ("loss_weight", "propagate_down", "phase")])
        rules = [item for name in ("include", "exclude") for item in outline.items((name,), _FIELDS[name])]
        (rare if all(map(_phase_of, layers)) else common).extend(rules)
        return [*items, *common, *outline.fold("rules", rare)]

    def _parameters(self, outline: Outline) -> Iterator[Item]:
        reports = [self.model.layer_report(layer) for layer in self.model.selection]
        learned = min(len(report.parameters) if report else 0 for report in reports)
        folded: list[Item] = []
        for position in range(max(learned, outline.count(("param",)))):
            title = f"param {position + 1}"
            if position < learned and (first := reports[0]):
                parameter = first.parameters[position]
                is_bias = parameter.field[-1:] == ("bias_filler",)
                title = "Weights" if parameter.multiplies_input else "Bias" if is_bias else title
                title += f" ({format_shape(parameter.shape)})" if len(reports) == 1 else ""
            common, rare = outline.split(("param", position), ParamSpec.DESCRIPTOR.fields)
            yield Heading(title, ("param", position), is_removable=position >= learned)
            yield from common
            yield from rare if "param" in self.open_folds else ()
            folded += rare
        yield from outline.fold("param", folded)[:1]

    def control(self, entry: Entry, commit: Commit) -> Control:
        return SegmentChoice(list(_PHASES), commit) if entry == _PHASE else super().control(entry, commit)

    def is_clearable(self, entry: Entry) -> bool:
        return entry != _PHASE and entry.path[0] not in ("name", "bottom", "top")

    def value(self, entry: Entry) -> tuple[Any, bool]:
        if entry != _PHASE:
            return super().value(entry)
        phases = set(map(_phase_of, self.layers))
        return phases.pop() if len(phases) == 1 else MIXED, True

    def write(self, path: FieldPath, value: Any, merge: bool) -> None:
        model, selection = self.model, self.model.selection
        if not selection:
            model.set_net_field(path, value, merge)
        elif path == _PHASE.path:
            model.set_rules(selection, _PHASES[value])
        elif path == ("name",):
            model.rename_layer(selection[0], value or "")
        elif path[0] == "top" and self.layers[0].top[int(path[1])]:
            model.rename_blob(self.layers[0].top[int(path[1])], value or "")
        else:
            model.set_field(selection, path, value, merge)


def _phase_of(layer: LayerParameter) -> str | None:
    """None for rules that say more than a phase."""
    return next((name for name, rules in _PHASES.items() if list(layer.include) == rules and not layer.exclude), None)


def _shared_blocks(layers: list[LayerParameter]) -> list[str]:
    def blocks(layer: LayerParameter) -> list[str]:
        kind = layer_class(layer)
        declared = kind.blocks if kind else ()
        return [*declared, *(field.name for field, _ in layer.ListFields() if field.name in _BLOCKS)]

    first, *others = map(blocks, layers)
    return [name for name in dict.fromkeys(first) if all(name in other for other in others)]


def _blobs(layer: LayerParameter) -> Iterator[Entry]:
    helps = ("The blob that it reads.", "The blob that it writes. A new name applies wherever the blob is used.")
    for side, ports, text in zip(("bottom", "top"), declared_ports(layer), helps, strict=True):
        count = len(getattr(layer, side))
        for position in range(min(count, 16)):
            name = side if count == 1 else f"{side} {position + 1 if ports.more else ports.name(position)}"
            yield entry((side, position), _FIELDS[side], name, help=text)
