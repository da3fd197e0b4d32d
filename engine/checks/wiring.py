"""Bottoms that nothing makes, and names that are used twice."""

import itertools
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence

from ...proto.messages import LayerParameter, NetStateRule, Phase
from ...proto.values import closest
from ..problems import Edit, Fix, Problem, Severity, setting_fix
from ..reports import Analysis, Findings, LayerReport, Top

_MOST_GUESSES = 20  # each costs a search, so a net with many dangling bottoms gets them for the first few
_GUESSED_AMONG = 50  # earlier layers


def check_wiring(analysis: Analysis, clashes: Sequence[tuple[Top, Top]]) -> Findings:
    yield from _dangling(analysis)
    yield from _clashing(analysis, clashes)
    yield from _repeated_names(analysis)
    yield from _reshaped_inputs(analysis)


def unused_name(wanted: str, taken: Container[str]) -> str:
    numbered = (f"{wanted}_{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if name not in taken)


def own_top_fix(analysis: Analysis, top: Top) -> Fix:
    """Name a top after its layer, along with the bottoms that read it and the layers that continue it in place."""
    spec = analysis.specs[top.layer]
    old = spec.top[top.position]
    new = unused_name(spec.name or old, analysis.users)
    edits = [Edit(("top", top.position), new, top.layer)]
    for index in (index for index in analysis.users[old] if index > top.layer):
        later = analysis.specs[index]
        read = [position for position, name in enumerate(later.bottom) if name == old]
        made = [position for position, name in enumerate(later.top) if name == old]
        edits += [Edit(("bottom", position), new, index) for position in read]
        edits += [Edit(("top", position), new, index) for position in made if position in read]
        if index in analysis.layers and not set(made) <= set(read):
            break
    return Fix(f"Call its top {new}", tuple(edits))


def _dangling(analysis: Analysis) -> Findings:
    """One problem for each missing blob, or for each absent layer that would make several."""
    causes: dict[Hashable, list[tuple[LayerReport, int]]] = {}
    for report in {report.index: report for report in analysis.readers.get(None, ())}.values():
        for position, name in enumerate(report.spec.bottom):
            if report.sources[position] is None:
                maker = _maker(analysis, name)
                key = maker if maker is not None else name or (report.index, position)
                causes.setdefault(key, []).append((report, position))
    for number, (cause, places) in enumerate(causes.items()):
        report, position = places[0]
        name, path = report.spec.bottom[position], ("bottom", position)
        if isinstance(cause, int):
            message, fix = _misplaced(analysis, cause, name, [reader for reader, _ in places])
        elif not name:
            message, fix = "One of its bottoms is not wired.", None
        else:
            message, fix = f'No earlier layer makes the blob "{name}".', None
            if guess := number < _MOST_GUESSES and _guess(analysis, report, name):
                message += f' Did you mean "{guess}"?'
                fix = Fix(f"Read {guess}", tuple(_rewire(analysis, name, guess)))
        yield report, Problem(Severity.ERROR, message, path, fix, cause=name if cause == name else None)


def _rewire(analysis: Analysis, missing: str, blob: str) -> Iterator[Edit]:
    """The readers in every phase, up to one that works in place and so makes the missing blob."""
    for index in analysis.users[missing]:
        spec = analysis.specs[index]
        yield from (Edit(("bottom", at), blob, index) for at, name in enumerate(spec.bottom) if name == missing)
        if missing in spec.top and index in analysis.layers:
            return


def _maker(analysis: Analysis, name: str) -> int | None:
    specs = analysis.specs
    return next(
        (n for n in analysis.users[name] if name and name in specs[n].top and name not in specs[n].bottom), None
    )


def _guess(analysis: Analysis, report: LayerReport, name: str) -> str | None:
    earlier = [n for n in range(max(report.index - _GUESSED_AMONG, 0), report.index) if n in analysis.layers]
    tops = [(top, Top(n, position)) for n in earlier for position, top in enumerate(analysis.specs[n].top)]
    named = [analysis.specs[n].top[0] for n in earlier if analysis.specs[n].name == name and analysis.specs[n].top]
    unread = [blob for blob, top in tops if top not in analysis.readers]
    return named[-1] if named else closest(name, unread) or closest(name, [blob for blob, _ in tops])


def _misplaced(analysis: Analysis, index: int, name: str, readers: list[LayerReport]) -> tuple[str, Fix | None]:
    maker = analysis.specs[index]
    if index in analysis.layers:
        return f'The blob "{name}" is made by "{maker.name}", which comes later. Layers run in file order.', None
    if len(maker.include) != 1 or not _is_phase_rule(maker.include[0]):
        return f'The blob "{name}" is made by "{maker.name}", whose rules leave it out here.', None
    phase = Phase.Name(maker.include[0].phase)
    message = f'The blob "{name}" is made by "{maker.name}", which belongs only to {phase}.'
    if all(not _has_rules(each.spec) and not _is_read(analysis, each) for each in readers) and _has_data(analysis):
        edits = (Edit(("include", 0, "phase"), phase, each) for each in dict.fromkeys(r.index for r in readers))
        return message, Fix(f"Use it only in {phase}", tuple(edits))
    if _has_data(analysis) and not maker.bottom:
        return message, None
    return message, Fix(f"Use {maker.name} in both phases", (Edit(("include",), None, index),))


def _is_phase_rule(rule: NetStateRule) -> bool:
    return rule == NetStateRule(phase=rule.phase)


def _has_rules(spec: LayerParameter) -> bool:
    return bool(spec.include or spec.exclude)


def _is_read(analysis: Analysis, report: LayerReport) -> bool:
    return any(Top(report.index, position) in analysis.readers for position in range(len(report.tops)))


def _has_data(analysis: Analysis) -> bool:
    return any(not report.sources for report in analysis.layers.values())


def _clashing(analysis: Analysis, clashes: Iterable[tuple[Top, Top]]) -> Findings:
    blamed = set()
    for top, earlier in clashes:
        if (top.layer, earlier.layer) in blamed:
            continue
        blamed.add((top.layer, earlier.layer))
        report, first = analysis.layers[top.layer], analysis.layers[earlier.layer]
        name, path = report.spec.top[top.position], ("top", top.position)
        if report is first:
            message = f'Two of its tops are called "{name}".'
            fix = setting_fix(path, unused_name(name, analysis.users))
        elif not report.sources and not first.sources:
            message = f'Layer "{first.spec.name}" already makes a blob "{name}". Give the two different phases.'
            fix = _phases_fix(first, report)
        else:
            message, fix = f'Layer "{first.spec.name}" already makes a blob "{name}".', own_top_fix(analysis, top)
        yield report, Problem(Severity.ERROR, message, path, fix)


def _phases_fix(first: LayerReport, second: LayerReport) -> Fix:
    def is_for(report: LayerReport, phase: str) -> bool:
        holders: list[NetStateRule | LayerParameter] = [*report.spec.include, report.spec]
        return Phase.Value(phase) in [each.phase for each in holders if each.HasField("phase")]

    swapped = (is_for(first, "TEST") and not is_for(second, "TEST")) or (
        is_for(second, "TRAIN") and not is_for(first, "TRAIN")
    )
    edits = []
    for report, phase in zip((second, first) if swapped else (first, second), ("TRAIN", "TEST"), strict=True):
        edits += [Edit(("exclude",), None, report.index)] if report.spec.exclude else []
        edits.append(Edit(("include", 0, "phase"), phase, report.index))
    return Fix(f"Use this one for {'TRAIN' if swapped else 'TEST'} only", tuple(edits))


def _repeated_names(analysis: Analysis) -> Findings:
    seen: set[str] = set()
    taken: set[str] = set()
    for report in analysis.layers.values():
        if not report.parameters:
            continue
        if (name := report.spec.name) in seen:
            taken = taken or {spec.name for spec in analysis.specs}
            taken.add(new := unused_name(name or report.spec.type.lower(), taken))
            message = "An earlier layer has the same name, so Caffe would mix up their weights when it loads them."
            yield report, Problem(Severity.WARNING, message, ("name",), setting_fix(("name",), new))
        seen.add(name)


def _reshaped_inputs(analysis: Analysis) -> Findings:
    """The caller sets an input's shape through its name, so that name can have only one."""
    reports = analysis.layers.values()
    inputs = {name for report in reports if report.layer and report.layer.is_input for name in report.spec.top}
    for report in reports:
        for position in report.in_place:
            name, before, after = report.spec.top[position], report.bottoms[position], report.tops[position]
            if name in inputs and None not in (before, after) and before != after:
                inputs.remove(name)
                message = f'It changes the shape of the input "{name}" in place. Give it a top of its own.'
                fix = own_top_fix(analysis, Top(report.index, position))
                yield report, Problem(Severity.ERROR, message, ("top", position), fix)
