"""A log of real Caffe, or one of ours, kept as a run so that it can be plotted beside the others."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...proto.errors import BlobwireError
from ..data.lists import read_lines
from .metrics import Point
from .run import Run
from .summary import final_scores, timestamp
from .writer import RunWriter

_NUMBER = r"[-+]?(?:nan|inf|\d+\.?\d*(?:e[-+]?\d+)?)"
_ITERATION = re.compile(
    rf"Iteration (\d{{1,9}})(?: \([^)]*\))?, (?:loss = ({_NUMBER})|lr = ({_NUMBER})|Testing net(?: \(#(\d{{1,4}})\))?)"
)
_OUTPUT = re.compile(rf"Test net output #\d+: (.{{1,200}}?) = ({_NUMBER})(?: \(\* \S+ = ({_NUMBER}) loss\))?")
_OLD_OUTPUT = re.compile(rf"Test (score #\d+): ({_NUMBER})()")  # of Caffe before 1.0, as tutorials show it
_ACCURACY = re.compile(r"(?i)test .*(acc|top)")
_TOP_FIVE = re.compile(r"(?i)(top|acc\w*?)[\W_]*([2-9]|\d\d)")


def read_log(path: Path) -> list[Point]:
    """Where a log goes back to an earlier iteration, as after resuming, the later attempt counts."""
    series: dict[str, list[Point]] = {}
    for point in _points(text for _, text in read_lines(path, "log")):
        points = series.setdefault(point.series, [])
        while points and points[-1].iteration >= point.iteration:
            points.pop()
        points.append(point)
    if not series:
        raise BlobwireError(
            f'{path} has no line such as "Iteration 100, loss = 0.2". Caffe logs to stderr, so save it with 2>.'
        )
    return [point for points in series.values() for point in points]


def _points(lines: Iterable[str]) -> Iterator[Point]:
    test: tuple[str, int] | None = None
    outputs: list[re.Match[str]] = []
    for line in lines:
        if match := _ITERATION.search(line):
            iteration, loss, rate, net = match.groups()
            if loss or rate:
                yield Point("loss" if loss else "rate", int(iteration), float(loss or rate))
            else:
                yield from _test_points(test, outputs)
                test, outputs = (f"test#{net}" if net and int(net) else "test", int(iteration)), []
        elif match := _OUTPUT.search(line) or _OLD_OUTPUT.search(line):
            outputs.append(match)
    yield from _test_points(test, outputs)


def _test_points(test: tuple[str, int] | None, outputs: list[re.Match[str]]) -> Iterator[Point]:
    """As in our own runs: each output that is one number, and the weighted total as the loss."""
    if test is None:
        return
    counts = Counter(output[1] for output in outputs)
    values = {output[1]: float(output[2]) for output in outputs if counts[output[1]] == 1}
    if weighted := [float(output[3]) for output in outputs if output[3]]:
        values["loss"] = sum(weighted)
    yield from (Point(f"{test[0]} {name}", test[1], value) for name, value in values.items())


def import_log(project_folder: Path, path: Path) -> Run:
    points = read_log(path)
    accuracies = [name for name in dict.fromkeys(point.series for point in points) if _ACCURACY.match(name)]
    accuracy = min(reversed(accuracies), key=lambda name: bool(_TOP_FIVE.search(name)), default=None)
    run, last = Run.create(project_folder.absolute()), max(point.iteration for point in points)
    run.annotate(title=path.name[:200])
    run.update_info(status="imported", started=timestamp(), iteration=last, max_iter=last, accuracy=accuracy)
    RunWriter(run).append(points, [])
    run.update_info(**final_scores(run.metrics()))
    return run
