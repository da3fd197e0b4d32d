"""Run Python, in which `import caffe` gives Blobwire's pycaffe. The arguments are Python's own."""

import os
import subprocess
import sys

from ...engine.pycaffe.launchers import STARTUP


def run(arguments: list[str]) -> int:
    path = os.pathsep.join(filter(None, (str(STARTUP), os.environ.get("PYTHONPATH"))))
    command, environment = [sys.executable, *arguments], os.environ | {"PYTHONPATH": path}
    if os.name == "posix":  # so that signals reach the script
        os.execve(sys.executable, command, environment)
    return subprocess.call(command, env=environment)
