"""The records that probing reads. As a script, it reads those of an LMDB, to show whether that kills a process."""

import os
import sys
from collections.abc import Iterator
from itertools import islice

import lmdb

# Probing looks at the labels at both ends of a database, which covers one that is sorted by class.
PROBED_RECORDS = 5000
PROBED_BYTES = 8 << 20


def probed(values: Iterator[bytes], most: int = PROBED_RECORDS) -> list[bytes]:
    taken, size = [], 0
    for value in islice(values, max(most, 0)):
        taken.append(value)
        if (size := size + len(value)) > PROBED_BYTES:
            break
    return taken


if __name__ == "__main__":
    with lmdb.open(os.fsencode(sys.argv[1]), readonly=True, lock=False) as environment, environment.begin() as reading:
        probed(reading.cursor().iternext(keys=False))
        probed(reading.cursor().iterprev(keys=False))
