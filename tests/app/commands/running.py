"""Running the command line as users do."""

import os
import re
import subprocess
import sys
from pathlib import Path

from blobwire.engine.project import open_project
from tests.conftest import ROOT

COMMAND = [sys.executable, str(ROOT / "main.py")]


def blobwire(*arguments, cwd=None, status=0, **environment):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, env=os.environ | environment
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def messages(log):
    """The lines of a log, without their prefixes."""
    return re.findall(r"(?m)^[IWE]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ [\w.]+:\d+\] (.*)$", log)


def set_solver(folder, **settings):
    project = open_project(Path(folder))
    solver = project.read_solver()
    for name, value in settings.items():
        solver = solver.set(name, value)
    solver.write(project.solver_path)


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
