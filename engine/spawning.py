"""Starting helper processes."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLE = "PYTHONSAFEPATH"
_lock = threading.Lock()


@contextmanager
def safe_imports() -> Iterator[None]:
    """Around calls that make multiprocessing start a process.

    Its Python would look in the working directory first, and so run a project's own signal.py or random.py.
    """
    with _lock:
        before, os.environ[_VARIABLE] = os.environ.get(_VARIABLE), "1"
        try:
            yield
        finally:
            if before is None:
                del os.environ[_VARIABLE]
            else:
                os.environ[_VARIABLE] = before
