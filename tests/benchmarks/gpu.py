"""Training steps on a card, beside PyTorch in the same precision: python -m tests.benchmarks.gpu [NET...]"""

import functools
import os
import sys
import tempfile
import time
from pathlib import Path

from blobwire.engine import BlobwireError
from blobwire.engine.backends.devices import find_gpu
from blobwire.proto import prototxt
from blobwire.proto.messages import NetParameter
from tests.benchmarks import nets
from tests.benchmarks.contest import SECONDS, compete
from tests.benchmarks.training import DECAY, MOMENTUM, RATE, make_solver, reference, works

TARGETS = {"lenet": (3, 1), "cifar10_quick": (3, 1), "alexnet": (1, None)}  # times PyTorch eager, and replayed
WARM_UP = 5


class Queued:
    """A step that returns before the card has done it."""

    def __init__(self, step, wait):
        self.step, self.wait = step, wait
        self._time(WARM_UP)
        self.steps = max(round(SECONDS / self._time(WARM_UP)), WARM_UP)

    def _time(self, steps):
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        self.wait()
        return (time.perf_counter() - start) / steps

    def measure(self):
        return self._time(self.steps)


def ours(is_replayed, text, _):
    os.environ.update(dict.fromkeys(("BLOBWIRE_CUDA_GRAPHS", "BLOBWIRE_CUDA_OVERLAP"), f"{is_replayed:d}"))
    solver = make_solver(text, device="cuda")
    return "", Queued(solver.step, solver.net.passes.backend.wait)


def pytorch(is_replayed, text, expected):
    import torch

    from tests.benchmarks.in_torch import TorchNet

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    inputs, weights, _ = expected
    net = TorchNet(prototxt.parse(text, NetParameter), weights).cuda()
    blobs = {name: torch.tensor(values).cuda() for name, values in inputs.items()}
    blobs["label"] = blobs["label"].long()
    optimizer = torch.optim.SGD(net.parameters(), RATE, MOMENTUM, weight_decay=DECAY, fused=True)

    def step():
        optimizer.zero_grad()
        net(blobs).backward()
        optimizer.step()

    if not is_replayed:
        return "", Queued(step, torch.cuda.synchronize)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # a capture needs earlier steps, on another stream than the default
        Queued(step, torch.cuda.synchronize)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    replay = Queued(graph.replay, torch.cuda.synchronize)
    replay.captured = step  # the graph does not keep its tensors alive
    return "", replay


def main(chosen=()):
    try:
        gpu = find_gpu(0)
    except BlobwireError as error:
        sys.exit(str(error))
    if gpu.is_simulated:
        sys.exit("The simulator's speed says nothing about a card's.")
    print(gpu)
    contestants = {
        (name, is_replayed): functools.partial(prepare, is_replayed)
        for name, prepare in (("Blobwire", ours), ("PyTorch", pytorch))
        for is_replayed in (False, True)
    }
    with tempfile.TemporaryDirectory() as folder:
        texts = works(Path(folder)) | {"alexnet": nets.alexnet(128)}
        for name in chosen or TARGETS:
            results = compete(contestants, texts[name], reference(texts[name]))
            plain, replayed, *peers = (seconds for _, seconds in results.values())
            print(f"{name}: {plain * 1e3:.3g} ms by default, {replayed * 1e3:.3g} ms with graphs and overlap")
            for mode, seconds, target in zip(("eager", "graph"), peers, TARGETS.get(name, (None, None)), strict=True):
                ratios = f"{seconds / plain:.2f} x and {seconds / replayed:.2f} x" + f" (target {target} x)" * bool(
                    target
                )
                print(f"    PyTorch {mode} {seconds * 1e3:.3g} ms: {ratios}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
