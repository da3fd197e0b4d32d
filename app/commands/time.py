"""Time a net's forward and backward passes, layer by layer and as a whole, as `caffe time` does."""

from argparse import Namespace
from pathlib import Path

from ...engine.log import log
from ...engine.timing import Seconds, layer_times, mean_seconds, time_pass
from ..flags import FlagParser, add_caffe_flags, add_phase, positive
from ..terminal import progress_bar
from ._nets import open_net


def add_flags(parser: FlagParser) -> None:
    parser.add_argument("--model", type=Path, required=True, help="the net's prototxt")
    parser.add_argument("--iterations", type=positive, default=50, help="passes to average over (default: 50)")
    add_phase(parser, "TRAIN", "the phase to time (default: TRAIN)")
    add_caffe_flags(parser)


def run(options: Namespace) -> None:
    count = options.iterations
    with open_net(options, options.phase) as net, progress_bar("passes") as progress:
        time_pass(net)  # plans and compiles
        log.info("Initial loss: %g", net.loss)
        log.info("*** Benchmark begins ***")
        log.info("Testing for %d iterations.", count)
        passes: list[Seconds] = []
        for number in range(1, count + 1):
            passes.append(time_pass(net))
            log.info("Iteration: %d forward-backward time: %g ms.", number, 1000 * sum(passes[-1]))
            progress("Whole net", number, count)
        layers = layer_times(net, count, progress)
    log.info("Average time per layer: ")
    for name, seconds in layers:
        log.info("%10s\tforward: %g ms.", name, 1000 * seconds.forward)
        log.info("%10s\tbackward: %g ms.", name, 1000 * seconds.backward)
    whole, apart = mean_seconds(passes), sum(sum(seconds) for _, seconds in layers)
    log.info("One layer at a time: %g ms. Fused, as in training and below: %g ms.", 1000 * apart, 1000 * sum(whole))
    log.info("Average Forward pass: %g ms.", 1000 * whole.forward)
    log.info("Average Backward pass: %g ms.", 1000 * whole.backward)
    log.info("Average Forward-Backward: %g ms.", 1000 * sum(whole))
    log.info("Total Time: %g ms.", 1000 * count * sum(whole))
    log.info("*** Benchmark ends ***")
