"""Each layer type beside Caffe, forward and backward: python -m tests.benchmarks.layers [TYPE...]"""

import functools
import gc
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from blobwire.engine import Net
from blobwire.engine.timing import time_pass
from tests.benchmarks.layer_cases import SIZES, computing, reading
from tests.conformance.oracle import Oracle
from tests.conftest import CAFFE_BIN
from tests.engine.layers.nets import parse_net

SECONDS = 0.025
READING_SECONDS = 0.4  # readers are judged by the mean, which one pause of a few milliseconds would decide otherwise
COPIES = {"small": 8, "large": 1}  # side by side in a net, since calling a net costs as much as a small layer


def seconds_in_caffe(text, feed, backward, least, seconds):
    import time

    import caffe

    with open("timed.prototxt", "w") as file:  # noqa: PTH123
        file.write(text)
    net = caffe.Net("timed.prototxt", caffe.TRAIN)
    for name, values in feed.items():
        net.blobs[name].data[...] = values
    net.forward()
    for name in net.outputs:
        net.blobs[name].diff[...] = 1
    last, times, end = len(net.layers) - 1, [], float("inf")
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        net._forward(0, last)
        if backward:
            net.clear_param_diffs()
            net._backward(last, 0)
        times.append(time.perf_counter() - start)
        end = min(end, time.perf_counter() + seconds)
    return times


def seconds_here(text, feed, least, seconds, folder):
    with Net(parse_net(text), "TRAIN", folder=folder) as net:
        for name, values in feed.items():
            net.blobs[name].data_buffer.write(values)
        net.forward()
        for name in net.outputs:
            net.blobs[name].diff_buffer.write(1)
        gc.collect()  # or loading the kernels would be paid for in a timed pass
        times, end = [], float("inf")
        while len(times) < least or time.perf_counter() < end:
            start = time.perf_counter()
            time_pass(net)
            times.append(time.perf_counter() - start)
            end = min(end, time.perf_counter() + seconds)
    return times


def contest(oracles, folder, text, feed, backward, copies=1):
    """Our time and Caffe's best. A data layer is timed once the batches that it read ahead are used up."""
    reads = parse_net(text).layer[0].type.endswith("Data")
    least, seconds = (16, READING_SECONDS) if reads else (4, SECONDS)

    def typical(times):
        return statistics.mean(times[len(times) // 3 :]) if reads else statistics.median(times[1:]) / copies

    theirs = (oracle.call(seconds_in_caffe, text, feed, backward, least, seconds, folder=folder) for oracle in oracles)
    return typical(seconds_here(text, feed, least, seconds, folder)), min(map(typical, theirs))


def works(folder, size, copies):
    """By name: a function that gives the last arguments of `contest`."""

    def of_case(make):
        case = make()
        header, layers = re.fullmatch(r"(force_backward: \w+)?(.*)", case.text_for_caffe, re.DOTALL).groups("")
        texts = [re.sub(r'((?:name|top|bottom): "\w+)', rf"\1_{copy}", layers) for copy in range(copies)]
        feed = {f"{name}_{copy}": np.float32(values) for name, values in case.feed.items() for copy in range(copies)}
        return header + "".join(texts), feed, case.has_gradient, copies

    found = {name: functools.partial(of_case, make) for name, make in computing(*size).items()}
    return found | {name: lambda make=make: (make(folder), {}, False) for name, make in reading(*size).items()}


def main(chosen=()):
    oracles, slower = [Oracle(CAFFE_BIN, threads) for threads in sorted({1, os.cpu_count()})], []
    print(f"{'Target: 1.00 x or more':26}" + "".join(f"{' x '.join(map(str, size)):>42}" for size in SIZES.values()))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        by_size = {label: works(folder, size, COPIES[label]) for label, size in SIZES.items()}
        for name in (name for name in by_size["small"] if not chosen or name.split()[0] in chosen):
            line = f"{name:26}"
            for label, work in by_size.items():
                ours, theirs = contest(oracles, folder, *work[name]())
                line += f"{theirs / ours:9.2f} x {ours * 1e3:9.3f} ms, Caffe {theirs * 1e3:8.3f} ms"
                slower += [f"{name} ({label})"] * (ours > theirs)
            print(line, flush=True)
    for oracle in oracles:
        oracle.close()
    print(f"Slower than Caffe: {', '.join(slower) or 'none'}")


if __name__ == "__main__":
    main(sys.argv[1:])
