"""Compute the mean of the images in a database, for mean_file or mean_value."""

from argparse import Namespace
from pathlib import Path

from ...engine.data.mean import mean_image, write_mean
from ...engine.log import log
from ..flags import FlagParser
from ..terminal import progress_bar


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("database", type=Path, help="an LMDB or a LevelDB")
    parser.add_argument("output", type=Path, nargs="?", help="the .binaryproto to write")
    parser.ignore("backend")


def run(options: Namespace) -> None:
    with progress_bar("images") as progress:
        mean, count = mean_image(options.database, progress)
    log.info("Processed %d files.", count)
    if options.output:
        log.info("Write to %s", options.output)
        write_mean(options.output, mean)
    log.info("Number of channels: %d", len(mean))
    for channel, value in enumerate(mean.mean(axis=(1, 2))):
        log.info("mean_value channel [%d]: %g", channel, value)
