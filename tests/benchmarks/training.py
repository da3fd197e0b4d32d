"""Training steps beside PyTorch and Caffe: python -m tests.benchmarks.training [NET...]"""

import functools
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from blobwire.engine import Net, Solver
from blobwire.engine.data import mnist
from blobwire.engine.data.sets.starters import add_starter
from blobwire.engine.random_stream import RandomStream
from blobwire.engine.timing import time_pass
from blobwire.proto import prototxt
from blobwire.proto.messages import NetParameter, SolverParameter
from tests.benchmarks import nets
from tests.benchmarks.contest import compete, fastest, report

RATE, MOMENTUM, DECAY = 0.0005, 0.9, 0.0005
CAFFE = Path(os.environ.get("BLOBWIRE_CAFFE") or Path.home() / ".cache/blobwire-reference/caffe/bin") / "caffe"


def feed(net):
    random = np.random.default_rng(1)
    for name in net.inputs:
        blob = net.blobs[name]
        values = random.integers(10, size=blob.shape) if name == "label" else random.standard_normal(blob.shape)
        if name == "continues":
            values = np.arange(blob.shape[0])[:, None] > 0
        blob.data_buffer.write(values)
    return net


def make_solver(text, inspectable=False, **options):
    settings = SolverParameter(
        net_param=prototxt.parse(text, NetParameter), base_lr=RATE, momentum=MOMENTUM, weight_decay=DECAY,
        lr_policy="fixed", max_iter=10**9, random_seed=1, solver_mode="CPU",
    )  # fmt: skip
    solver = Solver(settings, inspectable=inspectable, **options)
    feed(solver.net)
    return solver


def make_net(text):
    return feed(Net(prototxt.parse(text, NetParameter), "TRAIN", random=RandomStream(1)))


def reference(text):
    """Our inputs, weights and gradients, against which PyTorch's are checked. Dropout would make them differ."""
    with make_net(text.replace('type: "Dropout"', 'type: "ReLU"')) as net:
        net.forward()
        net.backward()
        inputs = {name: net.blobs[name].data.copy() for name in ("data", "label", "continues") if name in net.blobs}
        weights = {name: [blob.data.copy() for blob in blobs] for name, blobs in net.params.items()}
        return inputs, weights, {name: blobs[0].diff.copy() for name, blobs in net.params.items()}


def ours(text, updates, _):
    return "", make_solver(text).step if updates else functools.partial(time_pass, make_net(text))


def pytorch(text, updates, expected):
    import torch

    from tests.benchmarks.in_torch import TorchNet, swap_gates

    inputs, weights, gradients = expected
    torch.set_flush_denormal(True)

    def prepare(layout, threads):
        torch.set_num_threads(threads)
        net = TorchNet(prototxt.parse(text, NetParameter), weights, dropout=False).to(memory_format=layout)
        blobs = {
            name: torch.tensor(values).long() if name == "label" else torch.tensor(values)
            for name, values in inputs.items()
        }
        blobs = {name: blob.to(memory_format=layout) if blob.ndim == 4 else blob for name, blob in blobs.items()}
        net(blobs).backward()
        for name, module in net.named_children():
            if name in gradients:
                gradient = next(module.parameters()).grad
                gradient = swap_gates(gradient) if name.startswith("lstm") else gradient
                # A ReLU or a maximum that rounding tips the other way changes a few entries.
                error = np.linalg.norm(gradient.numpy() - gradients[name])
                assert error < 0.02 * np.linalg.norm(gradients[name]) + 1e-4, name
        net.dropout = True
        optimizer = torch.optim.SGD(net.parameters(), RATE, MOMENTUM, weight_decay=DECAY, fused=True)

        def step():
            optimizer.zero_grad()
            net(blobs).backward()
            if updates:
                optimizer.step()

        return step

    layouts = {"channels_last": torch.channels_last, "contiguous": torch.contiguous_format}
    return fastest(
        {
            f"{name}, {threads} threads": functools.partial(prepare, layout, threads)
            for name, layout in layouts.items()
            for threads in {1, os.cpu_count()}
        }
    )


def with_dummy_data(text):
    """Commands leave Input layers at zero, or refuse to train them."""
    dummy = r'"DummyData" \1 dummy_data_param { data_filler { type: "constant" value: 1 }'
    return re.sub(r'"Input" (top: "\w+") input_param \{', dummy, text)


class CaffeTime:
    def __init__(self, text, threads):
        self.model = tempfile.NamedTemporaryFile("w", suffix=".prototxt")  # noqa: SIM115
        print(with_dummy_data(text), file=self.model, flush=True)
        self.environment = {**os.environ, "OPENBLAS_NUM_THREADS": str(threads), "GLOG_logtostderr": "1"}

    def measure(self):
        command = [CAFFE, "time", "-model", self.model.name, "-iterations", "2"]
        log = subprocess.run(command, env=self.environment, capture_output=True, text=True, check=True).stderr
        return float(re.search(r"Average Forward-Backward: (\S+) ms", log)[1]) / 1e3


def caffe(text, *_):
    threads = min({1, os.cpu_count()}, key=lambda threads: CaffeTime(text, threads).measure())
    return f"{threads} threads", CaffeTime(text, threads)


def works(folder):
    add_starter(folder)
    named = {"lenet": nets.lenet(folder / mnist.STARTER.train), "cifar10_quick": nets.cifar10_quick()}
    return {**named, "alexnet": nets.alexnet(), **nets.PRACTICE, **nets.UNTUNED}


def main(chosen=()):
    ratios = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in works(Path(folder)).items():
            if name in chosen or not (chosen or name in nets.PRACTICE):
                contestants = {"Blobwire": ours, "PyTorch": pytorch}
                if name == "alexnet" and CAFFE.exists():
                    contestants["Caffe"] = caffe
                ratios[name] = report(name, compete(contestants, text, name != "alexnet", reference(text)))
    if ratios.keys() >= nets.UNTUNED.keys():
        mean = statistics.geometric_mean(ratios[name] for name in nets.UNTUNED)
        print(f"{'untuned nets':22} {mean:5.2f} x   geometric mean")


if __name__ == "__main__":
    main(sys.argv[1:])
