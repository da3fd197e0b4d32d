"""Problems that show only when the training net, the test nets and the solver are taken together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...proto.messages import TEST, TRAIN, SolverParameter
from ..data.leveldb_store import EstimatedCount
from ..layer import SourceLayer
from ..layers.normalization import BatchNorm
from ..problems import Edit, Fix, Problem, Severity, counted, format_shape, setting_fix
from ..reports import Analysis, Findings, LayerReport
from .learning import missing_loss


def check_training(analyses: Sequence[Analysis], *, has_solver: bool) -> list[Problem]:
    """`analyses` are the states of one net."""
    training, tests = _phases(analyses)
    if training is None:
        return []
    problems = []
    for test in tests:
        found = [*_unshared_weights(training, test), *_preprocessing(training, test), *_batch_statistics(test)]
        problems += [replace(problem, layer=report.spec.name, index=report.index) for report, problem in found]
    is_told = any(problem.index is None for analysis in analyses for problem in analysis.problems)
    if has_solver and not training.has_loss and not is_told and any(each.learns for each in training.layers.values()):
        problems.append(missing_loss(training, Severity.WARNING))
    return list({(problem.index, problem.field): problem for problem in problems}.values())


def check_testing(analyses: Sequence[Analysis], settings: SolverParameter) -> list[Problem]:
    """Problems of a solver that show only beside its net."""
    training, tests = _phases(analyses)
    if training is None or not tests or not settings.HasField("net"):
        return []
    return [replace(problem, in_solver=True) for problem in _testing(training, tests, settings)]


def _phases(analyses: Sequence[Analysis]) -> tuple[Analysis | None, list[Analysis]]:
    """A net with errors is left alone, so that one mistake is one problem."""
    if any(analysis.has_errors for analysis in analyses):
        return None, []
    training = next((analysis for analysis in analyses if analysis.state.phase == TRAIN), None)
    return training, [analysis for analysis in analyses if analysis.state.phase == TEST]


def _sources(analysis: Analysis) -> list[LayerReport]:
    return [report for report in analysis.layers.values() if isinstance(report.layer, SourceLayer)]


def _unshared_weights(training: Analysis, test: Analysis) -> Findings:
    trained = {report.spec.name: report for report in reversed(training.layers.values())}
    for report in test.layers.values():
        if not report.parameters:
            continue
        twin = training.layers.get(report.index) or trained.get(report.spec.name)
        if twin is None:
            if report.learns and not report.shared_name(0):
                message = "The training net has no layer of this name, so it will be tested with untrained weights."
                yield report, Problem(Severity.WARNING, message, ("name",))
        elif twin.parameters and twin.parameters is not report.parameters:
            here, there = (", ".join(format_shape(each.shape) for each in one.parameters) for one in (report, twin))
            if here != there:
                message = f"Its parameters are {there} in TRAIN but {here} in TEST. The phases need data of one size."
                yield report, Problem(Severity.ERROR, message, ("bottom", 0))
                return


def _preprocessing(training: Analysis, test: Analysis) -> Findings:
    originals = {tuple(report.spec.top[:1]): report.spec for report in _sources(training)}
    for report in _sources(test):
        if (original := originals.get(tuple(report.spec.top[:1]))) is None or original.type != report.spec.type:
            continue
        ours, theirs = report.spec.transform_param, original.transform_param
        if ours.scale != theirs.scale:
            path = ("transform_param", "scale")
            message = f"Test images are scaled by {ours.scale:g}, but training images by {theirs.scale:g}."
            yield report, Problem(Severity.WARNING, message, path, Fix("Scale both alike", (Edit(path, theirs.scale),)))
        elif bool(ours.mean_file or ours.mean_value) != bool(theirs.mean_file or theirs.mean_value):
            edits = (
                Edit(("transform_param", "mean_file"), theirs.mean_file or None),
                Edit(("transform_param", "mean_value"), list(theirs.mean_value) or None),
            )
            message = "A mean is subtracted in only one of the two phases."
            yield report, Problem(Severity.WARNING, message, ("transform_param",), Fix("Do as in training", edits))


def _batch_norms(analysis: Analysis, *, stored: bool) -> list[LayerReport]:
    reports = analysis.layers.values()
    return [
        each for each in reports if isinstance(each.layer, BatchNorm) and each.layer.uses_stored_statistics == stored
    ]


def _batch_statistics(test: Analysis) -> Findings:
    if reports := _batch_norms(test, stored=False):
        path = ("batch_norm_param", "use_global_stats")
        message = "It tests with each batch's own statistics, which Caffe would also mix into the trained ones."
        fix = Fix("Remove use_global_stats", tuple(Edit(path, None, report.index) for report in reports))
        yield reports[0], Problem(Severity.WARNING, message, path, fix)


def _testing(training: Analysis, tests: Sequence[Analysis], settings: SolverParameter) -> Iterator[Problem]:
    own = [[report for report in _sources(test) if report.index not in training.layers] for test in tests]
    sizes = [_batch_and_count(sources[0]) if sources else None for sources in own]
    if not settings.test_iter:
        if sizes[0]:
            batch, count = sizes[0]
            edits = Edit(("test_iter", 0), -(-count // batch)), Edit(("test_interval",), settings.test_interval or 500)
            message = "The net has test data, but without a test_iter it is never tested."
            yield Problem(Severity.WARNING, message, ("test_iter",), Fix("Test it while training", edits))
        return
    for position, (batches, size) in enumerate(zip(settings.test_iter, sizes, strict=False)):
        if size and batches > 0 and len(tests) == len(settings.test_iter):
            yield from _coverage(("test_iter", position), batches, *size)
    untrained = _batch_norms(training, stored=False) and _batch_norms(tests[0], stored=True)
    if untrained and settings.test_initialization and not settings.weights:
        path = ("test_initialization",)
        message = "BatchNorm has no statistics before training, so the test at iteration 0 will give a huge loss."
        yield Problem(Severity.WARNING, message, path, Fix("Skip that test", (Edit(path, False),)))


def _batch_and_count(report: LayerReport) -> tuple[int, int] | None:
    assert isinstance(report.layer, SourceLayer)
    shape = report.tops[0] if report.tops else None
    if not shape:  # its data is missing, or has not been probed yet
        return None
    count = report.layer.facts.count
    return (shape[0], count) if shape[0] and count and not isinstance(count, EstimatedCount) else None


def _coverage(path: tuple[str, int], batches: int, batch: int, count: int) -> Iterator[Problem]:
    """Either whole number of batches next to the exact one will do."""
    if abs(batches * batch - count) >= batch:
        effect = "misses some" if batches * batch < count else "repeats some"
        message = (
            f"test_iter × batch_size is {batches:,} × {batch:,} = {batches * batch:,}, "
            f"but there are {counted(count, 'test sample')}, so each test {effect}."
        )
        yield Problem(Severity.WARNING, message, path, setting_fix(path, -(-count // batch)))
