"""Score a trained net on its test data, as `caffe test` does."""

from argparse import Namespace
from pathlib import Path

from ...engine.averaging import Average
from ...engine.log import log, output_lines
from ..flags import FlagParser, add_caffe_flags, positive
from ..terminal import progress_bar
from ._nets import open_net


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("--model", type=Path, required=True, help="the net's prototxt")
    parser.add_argument("--weights", type=Path, required=True, help="the caffemodel to score")
    parser.add_argument("--iterations", type=positive, default=50, help="batches to average over (default: 50)")
    add_caffe_flags(parser)


def run(options: Namespace) -> None:
    batches, average = options.iterations, Average()
    with open_net(options, "TEST", options.weights) as net, progress_bar("batches") as progress:
        log.info("Running for %d iterations.", batches)
        for batch in range(batches):
            outputs = net.evaluate()
            average.add(outputs, net.loss)
            for line in output_lines(outputs, {}):
                log.info("Batch %d, %s", batch, line)
            progress("Testing", batch + 1, batches)
    log.info("Loss: %g", average.loss)
    for line in output_lines(average.outputs, {link.name: link.loss_weight for link in net.passes.weighted}):
        log.info("%s", line)
