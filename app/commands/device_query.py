"""Say which devices can run nets."""

import os
import platform
from argparse import Namespace

from ...engine.backends.devices import NoGpuError, find_gpus, listed_gpus
from ...engine.log import log
from ..flags import FlagParser, add_caffe_flags


def add_flags(parser: FlagParser) -> None:
    add_caffe_flags(parser)


def run(options: Namespace) -> None:
    gpus = listed_gpus(options.gpu) if options.gpu else []
    log.info("CPU: %s, %s logical cores", platform.machine(), os.cpu_count())
    try:
        gpus = gpus or find_gpus()
    except NoGpuError as error:
        log.info("GPU: none. %s", error)
    for gpu in gpus:
        facts = {
            "Device id": gpu.number,
            "Major revision number": gpu.capability[0],
            "Minor revision number": gpu.capability[1],
            "Name": gpu.name,
            "Total global memory": gpu.memory,
            "Number of multiprocessors": gpu.processors,
        }
        for name, value in facts.items():
            log.info("%-30s %s", f"{name}:", value)
