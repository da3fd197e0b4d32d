"""Turn IDX files of images and labels, such as MNIST's, into a database."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.database import write_database
from ...engine.data.datums import numbered_records
from ...engine.data.idx import read_labelled_images
from ...engine.log import log
from ..flags import FlagParser, add_backend
from ..terminal import progress_bar


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("images", type=Path, help="the IDX file of images, gzipped or not")
    parser.add_argument("labels", type=Path, help="the IDX file of labels")
    parser.add_argument("database", type=Path, help="the folder to create")
    add_backend(parser)


def run(options: Namespace) -> None:
    images, labels = read_labelled_images(options.images, options.labels)
    log.info("A total of %d items.", len(images))
    log.info("Rows: %d Cols: %d", *images.shape[2:])
    with progress_bar("images") as progress:
        write_database(options.database, numbered_records(images, labels, "Converting", progress), options.backend)
    log.info("Processed %d files.", len(images))
