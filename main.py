"""Starts Blobwire from a checkout, installed or not: `python main.py [ARGUMENTS]`."""

import sys
import types
from pathlib import Path

# The folders beside this file are the parts of one package. A spawned child process runs this too.
package = sys.modules.setdefault("blobwire", types.ModuleType("blobwire"))
package.__path__ = [str(Path(__file__).resolve().parent)]
# Left on the search path, `app` or `proto` would hide other people's packages of those names.
sys.path[:] = [entry for entry in sys.path if entry not in package.__path__]

if __name__ == "__main__":
    from blobwire.app.cli import main

    sys.exit(main())
