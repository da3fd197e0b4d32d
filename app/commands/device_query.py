"""Say which devices can run nets."""

import os
import platform
from argparse import Namespace

from ...engine.log import log
from ..flags import FlagParser, add_caffe_flags, chosen_device


def add_flags(parser: FlagParser) -> None:
    add_caffe_flags(parser)


def run(options: Namespace) -> None:
    chosen_device(options.gpu)
    log.info("CPU: %s, %s logical cores", platform.machine(), os.cpu_count())
    log.info("GPU: none, since this Blobwire has no GPU backend")
