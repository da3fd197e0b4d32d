"""The records that probing reads. As a script, it tries out an LMDB, since a damaged page can kill its reader."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TypeVar

import lmdb

# Probing looks at the labels at both ends of a database, which covers one that is sorted by class.
PROBED_RECORDS = 5000
PROBED_BYTES = 8 << 20
DAMAGED = 3  # the script's exit status
_WALKING_SECONDS = 1  # enough for gigabytes, unless they must come from the disk

_Value = TypeVar("_Value", bytes, memoryview)


def probed(values: Iterator[_Value], most: int = PROBED_RECORDS) -> list[_Value]:
    taken, size = [], 0
    for value in islice(values, max(most, 0)):
        taken.append(value)
        if (size := size + len(value)) > PROBED_BYTES:
            break
    return taken


def _is_sound(environment: lmdb.Environment) -> bool:
    """Both ends, and as much between them as there is time for."""
    end, left = time.monotonic() + _WALKING_SECONDS, environment.stat()["entries"]
    with environment.begin(buffers=True) as reading:  # each value's pages are touched, but not copied
        probed(reading.cursor().iterprev(keys=False))
        values = reading.cursor().iternext(keys=False)
        left -= len(probed(values))
        while found := len(list(islice(values, 100))):
            left -= found
            if time.monotonic() > end:
                return True
    return left == 0


if __name__ == "__main__":
    with lmdb.open(os.fsencode(sys.argv[1]), readonly=True, lock=False) as opened, suppress(lmdb.Error):
        sys.exit(0 if _is_sound(opened) else DAMAGED)
    sys.exit(DAMAGED)
