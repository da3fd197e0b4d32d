"""We read what the LMDB library wrote, and a damaged page anywhere is refused by name."""

import contextlib
import mmap
import struct

import lmdb
import numpy as np
import pytest

from blobwire.engine.data.database import open_database, write_database
from blobwire.engine.data.probing import PROBED_RECORDS
from blobwire.engine.data.sets.scanning import scan
from blobwire.proto.binary import array_to_datum
from blobwire.proto.errors import BlobwireError

PAGE = mmap.PAGESIZE
COUNT = 600


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 700])
def test_records_are_those_that_were_put_and_not_deleted(tmp_path, version, count):
    random = np.random.default_rng(count)
    sizes = random.choice([0, 5, 800, 2030, 4080, 9000], count)
    records = {random.bytes(random.integers(4, 400)): random.bytes(size) for size in sizes}  # long keys deepen the tree
    with lmdb.open(str(tmp_path), 1 << 26, lib_version=version, sync=False) as environment:
        with environment.begin(write=True) as writing:
            writing.cursor().putmulti(records.items())
        with environment.begin(write=True) as writing:
            for key in (deleted := list(records)[1::3]):
                writing.delete(key)
                del records[key]
    items = sorted(records.items())
    values = [value for _, value in items]
    with open_database(tmp_path) as database:
        assert database.count() == len(items)
        assert list(database.values(backwards=True)) == values[::-1]
        for skip in (0, 1, 333, 40, len(items), len(items) + 1):
            assert list(database.values(skip)) == values[skip:]
        for key in (b"", *deleted, *records, b"\xff" * 9):
            assert database.seek(key) == next((item for item in items if item[0] >= key), None)


def data_file(folder, count=COUNT):
    value = array_to_datum(np.zeros((1, 10, 10), np.uint8), 0).SerializeToString()
    write_database(folder / "db", ((b"key%08d" % number, value) for number in range(count)))
    return folder / "db/data.mdb"


def middle_page(data, count=COUNT):
    return data.rindex(b"key%08d" % (count // 2 + 1)) // PAGE * PAGE


@pytest.mark.parametrize("count", [COUNT, 3 * PROBED_RECORDS])
@pytest.mark.parametrize(
    ("start", "damage"),
    [
        pytest.param(0, bytes(PAGE), id="zeros"),
        pytest.param(0, np.random.default_rng(0).bytes(PAGE), id="noise"),
        pytest.param(16, np.random.default_rng(0).bytes(PAGE - 16), id="noise after the header"),
        pytest.param(16, struct.pack("=H", 60_000), id="a record outside the page"),
        pytest.param(12, struct.pack("=H", 18), id="records lost"),
    ],
)
def test_a_damaged_page_in_the_middle_is_refused(tmp_path, count, start, damage):
    data = bytearray((file := data_file(tmp_path, count)).read_bytes())
    start += middle_page(data, count)
    data[start : start + len(damage)] = damage
    file.write_bytes(data)
    with pytest.raises(BlobwireError, match=r"db: it is cut short or damaged"), open_database(file.parent) as database:
        list(database.values())


def test_a_damaged_key_does_not_make_an_import_skip_records(tmp_path):
    data = bytearray((file := data_file(tmp_path)).read_bytes())
    data[data.index(b"key", middle_page(data))] = ord("z")
    file.write_bytes(data)
    with pytest.raises(BlobwireError, match=r"db: .* damaged"):
        scan(file.parent)


def test_changed_bytes_give_every_record_or_a_refusal(tmp_path):
    file = data_file(tmp_path)
    random, whole = np.random.default_rng(0), np.frombuffer(file.read_bytes(), np.uint8)
    for _ in range(40):
        changed, page = whole.copy(), random.integers(2, len(whole) // PAGE)  # the first two choose a version
        changed[page * PAGE + random.integers(random.choice([24, 160, PAGE]), size=3)] = random.integers(256, size=3)
        file.write_bytes(changed)
        with contextlib.suppress(BlobwireError), open_database(file.parent) as database:
            database.seek(b"key%08d" % random.integers(COUNT))
            assert len(list(database.values())) == len(list(database.values(backwards=True))) == COUNT
