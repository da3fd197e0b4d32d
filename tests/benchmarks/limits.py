"""Input just past each size in docs/limits.md, and how the readers grow: `python -m tests.benchmarks.limits [PART...]`.

The parts are refusals and growth. Each figure is of a whole command, with its start, under a cap of 2 GB.
"""

import gzip
import io
import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import chdir
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from blobwire.engine.data.database import write_database
from blobwire.engine.project import create_project
from blobwire.proto import binary
from blobwire.proto.messages import LayerParameter, NetParameter
from tests.app.commands.running import COMMAND
from tests.engine.data import originals

CAP = 2 << 30
MB, GB = 1 << 20, 1 << 30
# A child's peak would start from that of this process, so a small one stands between them.
MEASURE = """import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(os.waitstatus_to_exitcode(status), usage.ru_maxrss)"""


def run(*words):
    """Seconds, peak megabytes, the exit status and the lines on stderr."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *COMMAND, *map(str, words)],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "", "GLOG_minloglevel": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    status, kilobytes = map(int, done.stdout.split()[-2:])
    return time.perf_counter() - start, kilobytes / 1024, status, done.stderr.splitlines()


def file(name, content=b"", size=0):
    """Any bytes past the content, up to `size`, take no room on the disk."""
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.truncate(path, max(size, path.stat().st_size))
    return path


def source(name, shape):
    return f'layer {{ name: "{name}" type: "Input" top: "{name}" input_param {{ shape {{ dim: {shape} }} }} }}\n'


def net(shape, kind="ReLU", settings="", before=""):
    layer = f'layer {{ name: "y" type: "{kind}" bottom: "x" top: "y" {settings} }}\n'
    return file("net.prototxt", before + source("x", shape) + layer)


def timing(*layer):
    return "time", "--model", net(*layer)


def chain(layers):
    rows = (f'layer {{ name: "r{n}" type: "ReLU" bottom: "y" top: "y" }}\n' for n in range(layers - 2))
    return file("net.prototxt", net([1, 4]).read_text() + "".join(rows))


def png_that_claims(side):
    Image.new("L", (1, 1)).save(stream := io.BytesIO(), "PNG")
    data = bytearray(stream.getvalue())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return file("huge.png", data)


def idx(*shape):
    return bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()


def linear(inputs, outputs):
    """The flags of a net of one InnerProduct, with weights."""
    blob = binary.field_parts(LayerParameter, "blobs", binary.blob_parts(np.zeros((outputs, inputs), np.float32)))
    layer = [LayerParameter(name="y").SerializeToString(), *blob]
    binary.write_parts("w.caffemodel", binary.field_parts(NetParameter, "layer", layer))
    settings = f"inner_product_param {{ num_output: {outputs} bias_term: false }}"
    return "--model", net([1, 1, 1, inputs], "InnerProduct", settings), "--weights", "w.caffemodel"


def hdf5_that_claims(name, values):
    with h5py.File("huge.h5", "w") as stored:
        stored.create_dataset(name, (values,), np.float32)
    return "huge.h5"


def hdf5_data(values):
    file("list.txt", hdf5_that_claims("x", values))
    layer = 'layer { type: "HDF5Data" top: "x" hdf5_data_param { source: "list.txt" batch_size: 1 } }'
    return "time", "--model", file("net.prototxt", layer)


def onnx(values):
    flags = linear(4, 2)
    net([1, values // 2], "InnerProduct", "inner_product_param { num_output: 2 }")
    return "export", *flags, "--format=onnx", "big.onnx"


def gzipped_idx(megabytes):
    packed = gzip.compress(idx(megabytes, 1024, 1024)) + gzip.compress(bytes(MB)) * megabytes
    return "convert_mnist_data", file("images.gz", packed), "labels", "db"


def confusion(classes):
    flags, _ = linear(784, classes), database(2)
    data = 'layer { type: "Data" top: "x" top: "label" data_param { source: "db" batch_size: 2 backend: LMDB } }'
    loss = 'layer { type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }'
    file("net.prototxt", data + Path("net.prototxt").read_text().splitlines()[1] + loss)
    return "results", *flags, "--csv=tables"


def classify(*words):
    return "classify", *linear(4, 2), "--scale=1", *words


def importing(path, *words):
    return "import_data", path, create_project(Path("project")).folder, *words


def custom_layer(size):
    file("layers/mine.py", "from blobwire.engine import CustomLayer\nclass Mine(CustomLayer): ...\n#".ljust(size, "#"))
    return timing([1, 4], "Mine")


def picture(side):
    coarse = np.random.default_rng(0).integers(256, size=(side // 16, side // 16, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((side, side)).save("photo.jpg")
    return file("list.txt", "photo.jpg 0\n")


CONVOLUTION = "convolution_param { num_output: 1 kernel_size: 1 }"
RECURRENT = 'bottom: "on" recurrent_param { num_output: 1 }'
MANY_RUNS = "max_iter=" + ",".join(map(str, range(1, 502)))
REFUSALS = {  # what the message must say, and the command
    "prototxt, 8 MB": ("8 MB", lambda: ("check", file("net.prototxt", "#" * (8 * MB + 1)))),
    "20,000 layers": ("20,000", lambda: ("check", chain(20_001))),
    "nesting, 32": ('no field "a"', lambda: timing([1], "ReLU", "a { " * 32 + "}" * 32)),  # no real field nests so deep
    "100,000 words in a block": ("100,000", lambda: timing([1], "ReLU", "loss_weight: 1 " * 33_334)),
    "blob, 2^31 - 1 values": ("2,147,483,647", lambda: timing([2**16, 2**15])),
    "blob, 32 axes": ("33 axes", lambda: timing([1] * 33)),
    "10 spatial axes": ("the limit is 10.", lambda: timing([1] * 13, "Convolution", CONVOLUTION)),
    "10,000 time steps": ("10,000", lambda: timing([10_001, 1, 1], "LSTM", RECURRENT, source("on", [10_001, 1]))),
    "top_k, 10,000": ("10,000", lambda: timing([1, 20_000], "ArgMax", "argmax_param { top_k: 10001 }")),
    "LRN's size, 10,000": ("10,000", lambda: timing([1] * 4, "LRN", "lrn_param { local_size: 10001 }")),
    "Im2col's area, 10,000": (
        "10,000",
        lambda: timing([1, 1, 101, 101], "Im2col", "convolution_param {kernel_size: 101}"),
    ),
    "memory, one blob": ("memory", lambda: timing([CAP // 4 + 1])),
    "memory, two blobs": ("memory", lambda: timing([CAP // 8 + 1], "TanH")),
    "memory, HDF5 weights": (
        "huge.h5",
        lambda: classify("a.png", "--weights", hdf5_that_claims("data/y/0", GB // 2 + 1)),
    ),
    "memory, HDF5 data": ("huge.h5", lambda: hdf5_data(GB // 2 + 1)),
    "weights, 2 GB": ("2048 MB", lambda: classify("a.png", "--weights", file("big.caffemodel", size=2 * GB))),
    "ONNX, 2 GB": ("memory", lambda: onnx(GB // 2)),  # under this cap, such a net cannot even be loaded
    "picture, 80 million pixels": ("80,000,000", lambda: classify(png_that_claims(8945))),
    "picture, 512 MB": ("512 MB", lambda: classify(file("a.png", size=512 * MB + 1))),
    "stored side, 4096": ("4096", lambda: importing(originals.class_folders(Path("pictures")), "--size=4097")),
    "image list, 1 GB": ("1024 MB", lambda: ("convert_imageset", "./", file("list.txt", size=GB + 1), "db")),
    "CSV, 1 GB": ("1024 MB", lambda: importing(file("table.csv", size=GB + 1))),
    "IDX, 1 GB": ("1024 MB", lambda: ("convert_mnist_data", file("images", size=GB + 1), "labels", "db")),
    "IDX, 1 GB unpacked": ("1024 MB", lambda: gzipped_idx(1025)),
    "custom layer, 1 MB": ("1 MB", lambda: custom_layer(MB + 1)),
    "sweep, 500 runs": ("at most 500", lambda: ("sweep", create_project(Path("project")).folder, MANY_RUNS)),
    "matrix, 2,000 classes": ("2,000", lambda: confusion(2001)),  # the other tables are still written
}


def image_list(lines):
    picture(16)
    layer = 'layer { type: "ImageData" top: "x" top: "y" image_data_param { source: "list.txt" } }'
    file("list.txt", "".join(f"photo.jpg {number % 10}\n" for number in range(lines)))
    return "check", file("net.prototxt", layer)


def table(rows):
    values = np.random.default_rng(0).random((100, 20)).round(4)
    text = "".join(",".join(map(str, [*row, f"kind{number % 3}"])) + "\n" for number, row in enumerate(values))
    return importing(file("table.csv", text * (rows // 100)))


def idx_files(count):
    images, labels = file("images", idx(count, 28, 28), 16 + count * 784), file("labels", idx(count), 8 + count)
    return "convert_mnist_data", images, labels, "db"


def database(count):
    value = binary.array_to_datum(np.zeros((1, 28, 28), np.uint8), 0).SerializeToString()
    write_database(Path("db"), ((b"%08d" % number, value) for number in range(count)))
    return "compute_image_mean", "db", "mean.binaryproto"


def photo(megapixels):
    size = "--resize_width=256", "--resize_height=256"
    return "convert_imageset", *size, "./", picture(round(1000 * megapixels**0.5)), "db"


def weights(megabytes):
    return "test", *linear(megabytes * MB // 8, 2), "--iterations=1"


GROWTH = {  # the usual size, and the command for a size
    "prototxt, layers": (500, lambda layers: ("check", chain(layers))),
    "image list, lines": (50_000, image_list),
    "CSV, rows of 20": (10_000, table),
    "IDX, images": (60_000, idx_files),
    "picture, megapixels": (8, photo),
    "LMDB, records": (60_000, database),
    "caffemodel, MB": (25, weights),
}


def measured(command, *arguments):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return run(*command(*arguments))


def refusals():
    failed = False
    for name, (cause, command) in REFUSALS.items():
        seconds, megabytes, status, printed = measured(command)
        errors = [line for line in printed if not re.match(r"W\d{4} ", line)]  # a logged warning may come first
        is_clean = status in (0, 1) and len(errors) == 1 and cause in "".join(printed)
        failed |= not is_clean
        verdict = f"one message, status {status}" if is_clean else f"WRONG: status {status}, {printed[-3:]}"
        print(f"{name:28}{seconds:5.2f} s (target under 1 s){megabytes:5.0f} MB   {verdict}", flush=True)
    return failed


def growth():
    failed = False
    for name, (usual, command) in GROWTH.items():
        figures = []
        for size in (usual, 10 * usual):
            seconds, megabytes, status, printed = measured(command, size)
            failed |= bool(status)
            figures.append(f"{size:9,}:{seconds:6.2f} s{megabytes:6.0f} MB" + f" FAILED: {printed[-1:]}" * bool(status))
        print(f"{name:22}", *figures, flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(sum(part() for part in (refusals, growth) if part.__name__ in sys.argv[1:] or not sys.argv[1:]))
