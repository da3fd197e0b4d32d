"""Times loading and saving AlexNet's weights, here and in real Caffe: python -m tests.benchmarks.weights"""

import tempfile

import numpy as np

from blobwire.engine import pycaffe as caffe
from tests.conformance.oracle import Oracle
from tests.conftest import CAFFE_BIN, SHARED

ALEXNET = SHARED / "corpus/nets/bvlc_alexnet_deploy.prototxt"


def best_times(definition, folder):
    import time

    net, best = caffe.Net(definition, caffe.TEST), {}
    for blobs in net.params.values():
        blobs[0].data[...] = np.random.RandomState(0).rand(blobs[0].shape[-1])
    for action, name in (("save", "a"), ("copy_from", "a"), ("save_hdf5", "a.h5"), ("load_hdf5", "a.h5")):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            getattr(net, action)(folder + "/" + name)
            times.append(time.perf_counter() - start)
        best[action] = min(times)
    return best


def main():
    caffe.init_log(2)
    oracle = Oracle(CAFFE_BIN)
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = oracle.call(best_times, str(ALEXNET), folder), best_times(str(ALEXNET), folder)
    oracle.close()
    for action, seconds in ours.items():
        times = f"Blobwire {seconds:.2f} s, Caffe {theirs[action]:.2f} s"
        print(f"{action:11}{theirs[action] / seconds:5.2f} x  (target 1)   {times}")


if __name__ == "__main__":
    main()
