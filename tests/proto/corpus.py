"""The public nets and solvers, as test parameters."""

import pytest

from tests.conftest import SHARED


def corpus(folder, keep=lambda path: True):
    paths = [path for path in sorted((SHARED / "corpus" / folder).glob("*.prototxt")) if keep(path)]
    return [pytest.param(path, id=path.stem, marks=pytest.mark.shared) for path in paths] or [
        pytest.param(None, marks=pytest.mark.shared)
    ]


def is_legacy(path):
    return path.name.startswith(("v0_", "v1_"))


def changed_lines(before, after):
    """The lines that went and the lines that came, between the start and the end that two texts share."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    while old and new and old[-1] == new[-1]:
        old.pop(), new.pop()
    start = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    return old[start:], new[start:]
