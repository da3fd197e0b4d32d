"""Which nets a solver trains and tests, and in which states."""

from pathlib import Path
from typing import NamedTuple

from ..proto import prototxt
from ..proto.messages import NetParameter, NetState, SolverParameter
from .checks.solver import NET_FIELDS
from .paths import find_input


class NetChoice(NamedTuple):
    definition: NetParameter
    folder: Path | None  # for the relative paths in it
    state: NetState  # to be merged into the definition's own


def _choice(source: str | NetParameter, folder: Path | None, phase: str, override: NetState) -> NetChoice:
    if isinstance(source, str):
        path = find_input(source, folder)
        source, folder = prototxt.read_net(path), path.parent
    state = NetState(phase=phase, level=source.state.level)
    state.MergeFrom(override)
    return NetChoice(source, folder, state)


def solver_nets(settings: SolverParameter, folder: Path | None) -> tuple[NetChoice, list[NetChoice]]:
    """The training net and the test nets, for settings without errors."""
    shared = next(getattr(settings, name) for name in NET_FIELDS if settings.HasField(name))
    sources: list[str | NetParameter] = [*settings.test_net_param, *settings.test_net]
    sources += [shared] * (len(settings.test_iter) - len(sources))
    states = settings.test_state or [NetState()] * len(sources)
    tests = [_choice(source, folder, "TEST", state) for source, state in zip(sources, states, strict=True)]
    return _choice(shared, folder, "TRAIN", settings.train_state), tests
