"""The solver's settings. Those that its type and learning-rate policy do not use are shown only if they are set."""

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from ...engine.checks.solver import POLICY_SETTINGS
from ...engine.problems import Problem
from ...engine.update_rules import RULES
from ...proto.messages import SolverParameter
from ...proto.syntax import FieldPath, Node
from .form import Form
from .outline import Heading, Item, Outline, entry, fork_items

_FIELDS = SolverParameter.DESCRIPTOR.fields_by_name
_SECTIONS = {
    "Training": ("max_iter", "type", "momentum", "momentum2", "rms_decay", "delta", "weight_decay"),
    "Learning rate": ("base_lr", "lr_policy", "gamma", "power", "stepsize", "stepvalue"),
    "Testing": ("test_iter", "test_interval"),
    "Log and snapshots": ("display", "snapshot", "snapshot_prefix"),
}
_CONDITIONAL = {
    name for names in (*POLICY_SETTINGS.values(), *(rule.settings for rule in RULES.values())) for name in names
}
_OTHERS = [
    field
    for name, field in _FIELDS.items()
    if not any(name in names for names in _SECTIONS.values()) and not name.endswith("net_param")
]


class SolverForm(Form):
    def messages(self) -> Sequence[Message]:
        return [self.model.solver.message]

    def syntax_tree(self) -> Node:
        return self.model.solver.root

    def problems(self) -> list[Problem]:
        return [problem for problem in self.model.problems if problem.in_solver]

    def write(self, path: FieldPath, value: Any, merge: bool) -> None:
        self.model.set_solver_field(path, value, merge)

    def items(self, outline: Outline) -> list[Item]:
        settings = self.model.solver.message
        rule = RULES.get(settings.type)
        unused = _CONDITIONAL.difference(rule.settings if rule else (), POLICY_SETTINGS.get(settings.lr_policy, ()))
        items: list[Item] = []
        for title, names in _SECTIONS.items():
            items.append(Heading(title))
            items += [entry((name,), _FIELDS[name]) for name in names if name not in unused or outline.is_set((name,))]
        common, rare = outline.split((), _OTHERS)
        forks = fork_items(self.syntax_tree(), SolverParameter.DESCRIPTOR)
        return [*items, *forks, Heading("Other"), *common, *outline.fold("solver", rare)]
