"""Inference beside ONNX Runtime: python -m tests.benchmarks.inference [NET...]"""

import functools
import io
import os
import sys
import warnings

import numpy as np

from blobwire.engine import Net
from blobwire.engine.random_stream import RandomStream
from blobwire.proto import prototxt
from blobwire.proto.messages import NetParameter
from tests.benchmarks.contest import compete, fastest, report
from tests.benchmarks.nets import DEPLOYED


def make_net(text):
    net = Net(prototxt.parse(text, NetParameter), random=RandomStream(1))
    for name, blobs in net.params.items():
        for statistic in blobs[1:] if name.startswith("batchnorm") else ():
            statistic.data_buffer.write(1)
    return net, {"data": np.random.default_rng(1).standard_normal(net.blobs["data"].shape, np.float32)}


def reference(text):
    net, inputs = make_net(text)
    weights = {name: [blob.data_buffer.read() for blob in blobs] for name, blobs in net.params.items()}
    return inputs, weights, *net.evaluate(inputs).values()


def ours(text, _):
    net, inputs = make_net(text)
    return "", functools.partial(net.evaluate, inputs)


def onnx_runtime(text, expected):
    import onnxruntime
    import torch

    from tests.benchmarks.in_torch import TorchNet

    (inputs, weights, output), model = expected, io.BytesIO()
    net = TorchNet(prototxt.parse(text, NetParameter), weights).eval()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(net, ({"data": torch.tensor(inputs["data"])}, {}), model, input_names=["data"], dynamo=False)

    def prepare(threads):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        session = onnxruntime.InferenceSession(model.getvalue(), options)
        np.testing.assert_allclose(session.run(None, inputs)[0], output, atol=1e-4 * output.max())
        return functools.partial(session.run, None, inputs)

    return fastest({f"{threads} threads": functools.partial(prepare, threads) for threads in {1, os.cpu_count()}})


def main(chosen=()):
    for name in chosen or DEPLOYED:
        for batch in (1, 32):
            text = DEPLOYED[name](batch)
            report(
                f"{name}, batch {batch}",
                compete({"Blobwire": ours, "ONNX Runtime": onnx_runtime}, text, reference(text)),
            )


if __name__ == "__main__":
    main(sys.argv[1:])
