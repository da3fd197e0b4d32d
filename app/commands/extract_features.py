"""Run a trained net over its data, and store the values of some blobs in databases."""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from ...engine.data.database import database_writer
from ...engine.log import log
from ...proto.binary import array_to_datum
from ...proto.errors import BlobwireError
from ..flags import FlagParser, add_backend, comma_list, positive
from ..terminal import progress_bar
from ._nets import open_net


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("weights", type=Path, help="the caffemodel")
    parser.add_argument("model", type=Path, help="the net's prototxt")
    parser.add_argument("blobs", type=comma_list, help="the blobs to store, separated by commas")
    parser.add_argument("databases", type=comma_list, help="a folder to create for each blob")
    parser.add_argument("batches", type=positive, help="how many batches to run")
    add_backend(parser, "backend")
    parser.add_argument("device", nargs="?", type=str.upper, choices=("CPU", "GPU"), default="CPU")
    parser.add_argument("device_id", nargs="?", default="0")
    parser.set_defaults(level=0, stage=[])


def run(options: Namespace) -> None:
    if len(options.blobs) != len(options.databases):
        raise BlobwireError(f"Give one database for each blob: {len(options.blobs)}, not {len(options.databases)}.")
    options.gpu = options.device_id if options.device == "GPU" else ""
    with open_net(options, "TEST", options.weights) as net, ExitStack() as stack, progress_bar("batches") as progress:
        for name in options.blobs:
            if name not in net.blobs:
                raise BlobwireError(f'The net has no blob "{name}". It has: {", ".join(net.blobs)}.')
        writers = [stack.enter_context(database_writer(Path(path), options.backend)) for path in options.databases]
        counts = dict.fromkeys(writers, 0)
        for batch in range(options.batches):
            net.forward()
            for name, put in zip(options.blobs, writers, strict=True):
                blob = net.blobs[name]
                for sample in blob.data_buffer.read().reshape(blob.num, blob.channels, blob.height, blob.width):
                    put(b"%010d" % counts[put], array_to_datum(sample).SerializeToString())
                    counts[put] += 1
            progress("Extracting", batch + 1, options.batches)
    for name, count in zip(options.blobs, counts.values(), strict=True):
        log.info("Extracted features of %d query images for feature blob %s", count, name)
