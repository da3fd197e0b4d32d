"""Files that are cut short, scrambled, of another kind or too large are refused by name."""

import contextlib
import gzip
import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from blobwire.engine.data.hdf5_files import open_datasets
from blobwire.engine.data.images import read_image, read_picture
from blobwire.engine.data.mean import mean_image, write_mean
from blobwire.engine.data.sets.scanning import scan
from blobwire.engine.data.transformer import read_mean
from blobwire.proto.errors import BlobwireError
from blobwire.proto.messages import TransformationParameter
from tests.engine.data import originals
from tests.engine.data.sources import hdf5, picture, pixels


def read_hdf5(path):
    with open_datasets(path, ["data"]) as (values,):
        return values[...]


def read_colour(path):
    return read_image(path, "colour")


pytestmark = pytest.mark.filterwarnings(r"ignore:::PIL\..*")  # pytest undoes the program's own filter

READERS = {
    "lmdb/data.mdb": lambda path: mean_image(path.parent),
    "mean.binaryproto": lambda path: read_mean(TransformationParameter(mean_file=str(path)), None),
    "idx/train-images-idx3-ubyte.gz": scan,
    "idx/train-labels-idx1-ubyte.gz": scan,
    "cifar/data_batch_1.bin": scan,
    "samples.h5": read_hdf5,
    **{f"picture.{kind}": read_colour for kind in ("png", "jpg", "bmp", "gif", "tif", "webp", "ppm")},
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    originals.lmdb(folder / "lmdb")
    originals.idx_files(folder / "idx")
    originals.cifar_batches(folder / "cifar")
    write_mean(folder / "mean.binaryproto", pixels(3, 9, 9))
    hdf5(folder / "samples.h5", data=pixels(40, 50))
    for name in READERS:
        if name.startswith("picture"):
            picture(folder / name, 40, 30)
    return folder


@pytest.fixture(params=READERS)
def name(request):
    return request.param


@pytest.fixture
def read_as(sound, tmp_path, name):
    """Reads bytes in place of the file."""
    shutil.copytree(sound, tmp_path, dirs_exist_ok=True)

    def read(data):
        (tmp_path / name).write_bytes(data)
        return READERS[name](tmp_path / name)

    return read


def test_a_file_that_is_cut_short_is_refused(sound, name, read_as):
    read_as(whole := (sound / name).read_bytes())
    for share in (0, 0.01, 0.1, 0.33, 0.5, 0.9):
        with pytest.raises(BlobwireError, match=name.removesuffix("/data.mdb")):
            read_as(whole[: int(share * len(whole))])


def test_a_file_of_another_kind_is_refused(sound, name, read_as):
    for other in READERS:
        if other != name and not (other.startswith("picture") and name.startswith("picture")):
            with pytest.raises(BlobwireError, match=name.removesuffix("/data.mdb")):
                read_as((sound / other).read_bytes())


def test_changed_bytes_give_a_result_or_a_refusal(sound, name, read_as):
    random, whole = np.random.default_rng(0), np.frombuffer((sound / name).read_bytes(), np.uint8)
    for reach in [64, 256, 9000, len(whole)] * 15:
        changed = whole.copy()
        changed[random.integers(min(reach, len(whole)), size=3)] = random.integers(256, size=3)
        with contextlib.suppress(BlobwireError):
            read_as(changed.tobytes())


@pytest.mark.parametrize("side", [9_000, 10_000, 100_000])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    data = bytearray(file.getvalue())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    with pytest.raises(BlobwireError, match=r"huge\.png: it is larger than the limit of 80,000,000 pixels"):
        read_picture(tmp_path / "huge.png")


def test_an_idx_file_that_promises_too_much_is_refused_unpacked_no_further(tmp_path):
    head = bytes([0, 0, 8, 3]) + np.array([2_000_000, 28, 28], ">u4").tobytes()
    (path := tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(head + bytes(1000)))
    with pytest.raises(BlobwireError, match="more than the limit of 1024 MB"):
        scan(path)
