"""Settings of a layer that Caffe accepts and then does nothing with."""

from dataclasses import replace

from google.protobuf.message import Message

from ...proto.messages import ConvolutionParameter, LayerParameter, Phase
from ..layer import Family, Layer
from ..problems import Edit, Fix, Problem, Severity, setting_fix


def with_ignored_settings(found: list[Problem], spec: LayerParameter, kind: type[Layer]) -> list[Problem]:
    """A setting in the wrong block, and the error that its absence from the right one causes, become one problem."""
    problems = list(found)
    blocks = {described.name: block for described, block in spec.ListFields() if described.name.endswith("_param")}
    for name, block in blocks.items():
        if name not in kind.blocks + kind.unlisted_blocks and not any(
            problem.field[:1] == (name,) for problem in problems
        ):
            foreign = _foreign_block(spec, kind, name, block)
            for caused in problems if blocks.keys().isdisjoint(kind.blocks) else ():
                if caused.severity is Severity.ERROR and caused.field[:1] == kind.blocks[:1]:
                    problems.remove(caused)
                    foreign = replace(foreign, severity=Severity.ERROR, message=f"{caused.message} {foreign.message}")
                    break
            problems.append(foreign)
        elif getattr(block, "engine", None) == ConvolutionParameter.CUDNN:
            path, message = (name, "engine"), "Only a Caffe built with cuDNN accepts engine: CUDNN."
            problems.append(Problem(Severity.NOT_IN_CAFFE, message, path, setting_fix(path, None)))
    if spec.custom_settings.strip() and (name := spec.custom_settings.split()[0]) not in kind.blocks:
        own = f" Its settings go in {kind.blocks[0]}." if kind.blocks else ""
        message = f'{kind.type_name} has no block "{name}".{own}'
        problems = [problem for problem in problems if problem.field[:1] != kind.blocks[:1] or not own]
        problems.append(Problem(Severity.ERROR, message, (name,), setting_fix((name,), None)))
    if kind.family is Family.LOSS and spec.HasField("phase") and not (spec.include or spec.exclude):
        message = "A layer's own phase does not keep it out of the other phase; that takes an include rule."
        edits = Edit(("phase",), None), Edit(("include", 0, "phase"), Phase.Name(spec.phase))
        problems.append(Problem(Severity.WARNING, message, ("phase",), Fix("Make it an include rule", edits)))
    return problems


def _foreign_block(spec: LayerParameter, kind: type[Layer], name: str, block: Message) -> Problem:
    message = f"{kind.type_name} ignores {name}."
    for own in kind.blocks:
        if own in spec.DESCRIPTOR.fields_by_name and (moves := _moves(block, getattr(spec, own), own)):
            fix = Fix(f"Move to {own}", (Edit((name,), None), *moves))
            return Problem(Severity.WARNING, f"{message} These settings belong in {own}.", (name,), fix)
    return Problem(Severity.WARNING, message, (name,), setting_fix((name,), None))


def _moves(block: Message, target: Message, target_name: str) -> list[Edit]:
    """Edits that give `target` every setting of `block`, or none if it cannot take them all."""
    edits, taken = [], {described.name for described, _ in target.ListFields()}
    for described, given in block.ListFields():
        there = target.DESCRIPTOR.fields_by_name.get(described.name)
        values = list(given) if described.is_repeated else [given]
        if there is None or there.name in taken or there.enum_type or (len(values) > 1 and not there.is_repeated):
            return []
        edits.append(Edit((target_name, there.name), values if there.is_repeated else values[0]))
    return edits
