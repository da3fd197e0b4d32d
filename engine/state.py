"""Which layers belong to a net in a given phase, level and stages."""

from collections.abc import Iterable

from ..proto.errors import BlobwireError
from ..proto.messages import LayerParameter, NetParameter, NetState, NetStateRule, Phase


def net_state(net: NetParameter, phase: int | str, level: int = 0, stages: Iterable[str] = ()) -> NetState:
    """The phase and level replace those in the file, and the stages are added to its own."""
    if not -(2**31) <= level < 2**31:
        raise BlobwireError(f"The level {level} does not fit in 32 bits.")
    name = phase if isinstance(phase, str) else Phase.Name(phase)
    return NetState(phase=name, level=level, stage=[*net.state.stage, *stages])


def meets(state: NetState, rule: NetStateRule) -> bool:
    return (
        (not rule.HasField("phase") or rule.phase == state.phase)
        and (not rule.HasField("min_level") or state.level >= rule.min_level)
        and (not rule.HasField("max_level") or state.level <= rule.max_level)
        and all(stage in state.stage for stage in rule.stage)
        and not any(stage in state.stage for stage in rule.not_stage)
    )


def is_included(layer: LayerParameter, state: NetState) -> bool:
    if layer.include:
        return any(meets(state, rule) for rule in layer.include)
    return not layer.exclude or not any(meets(state, rule) for rule in layer.exclude)
