"""Turn CIFAR-10's binary batches into a training database and a test database."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.cifar import convert_cifar
from ...engine.log import log
from ..flags import FlagParser, add_backend
from ..terminal import progress_bar


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("batches", type=Path, help="the folder with data_batch_1.bin to 5, and test_batch.bin")
    parser.add_argument("output", type=Path, help="the folder for cifar10_train_lmdb and cifar10_test_lmdb")
    add_backend(parser, "backend")


def run(options: Namespace) -> None:
    with progress_bar("images") as progress:
        for path, count in convert_cifar(options.batches, options.output, options.backend, progress).items():
            log.info("Wrote %d images to %s", count, path)
    log.warning("As in Caffe, these are RGB, but classify and export give nets BGR. import_data stores CIFAR as BGR.")
