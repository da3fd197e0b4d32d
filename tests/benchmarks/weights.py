"""Times loading and saving AlexNet's weights, here and in real Caffe: python -m tests.benchmarks.weights"""

import tempfile
from pathlib import Path

from blobwire.engine import Net
from tests.conformance.oracle import Oracle
from tests.conftest import CAFFE_BIN, SHARED

ALEXNET = SHARED / "corpus/nets/bvlc_alexnet_deploy.prototxt"


def best_times(definition, folder, net=None):
    import time

    if net is None:
        import caffe

        net = caffe.Net(definition, caffe.TEST)
        actions = net.save, net.copy_from, net.save_hdf5, net.load_hdf5
    else:
        actions = net.save, net.load_weights, lambda path: net.save(path, hdf5=True), net.load_weights
    best = []
    for action, name in zip(actions, ("a.caffemodel", "a.caffemodel", "a.h5", "a.h5")):  # noqa: B905
        times = []
        for _ in range(3):
            start = time.perf_counter()
            action(folder + "/" + name)
            times.append(time.perf_counter() - start)
        best.append(min(times))
    return best


def main():
    oracle = Oracle(CAFFE_BIN)
    with tempfile.TemporaryDirectory() as folder:
        results = {
            "Caffe": oracle.call(best_times, str(ALEXNET), folder),
            "Blobwire": best_times(None, folder, Net(Path(ALEXNET))),
        }
    oracle.close()
    print(f"{'seconds':10}{'save':>10}{'load':>10}{'save HDF5':>11}{'load HDF5':>11}")
    for name, times in results.items():
        print("{:10}{:10.2f}{:10.2f}{:11.2f}{:11.2f}".format(name, *times))


if __name__ == "__main__":
    main()
