"""Runs the examples of each page of the manual, top to bottom, in an empty folder of the page's own.

    ```python            runs; a page's blocks share their names
    ```sh                each line runs and must succeed, or must fail if it ends in `# fails`
    ```LANG file=PATH    is written to that file
    ```LANG skip         is not run: it installs, downloads, opens the window or needs a GPU
    <!-- setup           hidden Python, up to a line `-->`; it also has SHARED, the public test files

Blocks in other languages are left alone. To be quick, a long run trains only its last few iterations.
"""

import glob
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from blobwire.app.cli import main
from blobwire.engine import Solver
from blobwire.engine.log import log
from blobwire.engine.pycaffe.alias import install
from tests.conftest import ROOT
from tests.engine.custom.isolation import own_layer_types

EXAMPLE = re.compile(r"^ *```(\w+)([^\n]*)\n(.*?)^ *```$|^<!-- setup\n(.*?)^-->", re.MULTILINE | re.DOTALL)
MOST_ITERATIONS = 20


def examples(page):
    """The language, the option, the text and the line of each."""
    source = page.read_text(encoding="utf-8")
    for match in EXAMPLE.finditer(source):
        language, option, text = match[1] or "python", (match[2] or "").strip(), match[3] or match[4] or ""
        if option.startswith("file=") or (language in ("python", "sh") and option != "skip"):
            yield language, option, textwrap.dedent(text), source.count("\n", 0, match.start()) + 1


def status_of(command):
    """Plain blobwire commands run in this process, which saves starting Python for each."""
    words = shlex.split(command, comments=True)
    if words[0] == "cd":
        os.chdir(words[1])
        return 0
    if words[0] != "blobwire" or "python" in words or re.search(r"[|<>$;]", command):
        return subprocess.run(["bash", "-c", command], timeout=600).returncode
    try:
        with own_layer_types():
            return main([name for word in words[1:] for name in sorted(glob.glob(word)) or [word]])  # noqa: PTH207
    except SystemExit as exit:
        return exit.code or 0
    finally:
        log.handlers.clear()


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            has_succeeded = all(status_of(command) == 0 for command in line.split(" && "))
            assert has_succeeded != line.endswith("# fails"), line


@pytest.fixture
def own_world(tmp_path, monkeypatch):
    def shortened(solver, iterations=1, step=Solver.step):
        solver.iteration += max(0, iterations - MOST_ITERATIONS)
        step(solver, min(iterations, MOST_ITERATIONS))

    install()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.setattr(Solver, "step", shortened)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with own_layer_types():
        yield


PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if any(examples(page))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, own_world, request):
    names = {"__name__": "__main__"}
    for language, option, text, line in examples(page):
        if option:
            assert option.startswith("file="), f"{page.name}:{line} has the unknown option {option}"
            path = Path(option.removeprefix("file="))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif language == "sh":
            run_shell(text)
        else:
            if "SHARED" in text:
                names["SHARED"] = request.getfixturevalue("shared")
            exec(compile("\n" * line + text, page, "exec"), names)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda p: p.stem)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
