"""Peak memory beside Caffe, and memory over a long run: python -m tests.benchmarks.memory"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks import nets
from tests.benchmarks.training import CAFFE, with_dummy_data

BLOBWIRE = [sys.executable, Path(__file__).parents[2] / "main.py"]
SOLVER = 'net: "net.prototxt" base_lr: 0.0001 momentum: 0.9 lr_policy: "fixed" max_iter: 2 solver_mode: CPU'
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SECONDS_APART = 10


def peak_megabytes(program, folder):
    process = subprocess.Popen([*program, "train", "-solver", "solver.prototxt"], cwd=folder, **SILENT)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def alexnet(folder):
    """The snapshot at the end is part of the run."""
    (folder / "solver.prototxt").write_text(f'{SOLVER} snapshot_prefix: "alexnet"')
    for batch in (10, 64):
        (folder / "net.prototxt").write_text(with_dummy_data(nets.alexnet(batch)))
        ours, theirs = (peak_megabytes(program, folder) for program in (BLOBWIRE, [CAFFE]))
        print(f"AlexNet, batch {batch}: peak {ours:.0f} MB, Caffe {theirs:.0f} MB (target: no more)", flush=True)


def long_run(folder):
    subprocess.run([*BLOBWIRE, "new", "lenet"], cwd=folder, check=True, **SILENT)
    solver = folder / "lenet/solver.prototxt"
    lines = [line for line in solver.read_text().splitlines() if not line.startswith("max_iter")]
    solver.write_text("\n".join([*lines, "max_iter: 1000000"]))
    process = psutil.Popen([*BLOBWIRE, "train", "lenet"], cwd=folder, **SILENT)
    sizes = []
    for _ in range(4):
        time.sleep(SECONDS_APART)
        sizes.append(f"{process.memory_info().rss / 2**20:.1f}")
    process.kill()
    print(f"LeNet, every {SECONDS_APART} s of training: {', '.join(sizes)} MB (target: flat)")


def main():
    with tempfile.TemporaryDirectory() as folder:
        alexnet(Path(folder))
        long_run(Path(folder))


if __name__ == "__main__":
    main()
