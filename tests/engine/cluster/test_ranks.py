"""Real ranks under mpiexec, on this machine."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time

import lmdb
import numpy as np
import psutil
import pytest

from blobwire.engine import Net
from blobwire.engine.cluster.launching import find_mpiexec
from blobwire.engine.custom import trust
from blobwire.engine.project import create_project
from blobwire.engine.runs.run import Run
from tests.app.commands.running import COMMAND, blobwire, messages, set_solver
from tests.engine.cuda.comparing import trained
from tests.engine.layers.nets import dense, layer
from tests.engine.training import ACCURACY, BODY, LOSS, data, weights_of, write_net, write_solver

pytest.importorskip("mpi4py", reason="the mpi extra is not installed")

PATIENCE = 600
SOURCE = """
import os
import caffe
import numpy as np

class Source(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(2, 4)
        top[1].reshape(2)

    def forward(self, bottom, top):
        top[0].data[...] = 1 + caffe.solver_rank() * int(self.param_str)
        with open(f"rank{caffe.solver_rank()}of{caffe.solver_count()}", "w") as file:
            file.write(os.environ["NUMBA_NUM_THREADS"])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    return tmp_path


@pytest.fixture
def start(folder):
    jobs = []

    def start(*arguments, ranks=2):
        command = [find_mpiexec(), "-n", str(ranks), *COMMAND, "train", *map(str, arguments)]
        jobs.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=-1, stderr=subprocess.STDOUT, text=True))
        return jobs[-1]

    yield start
    for job in jobs:
        job.terminate()  # mpiexec passes it on
        job.wait()


def finish(job, *, fails=False):
    output = job.communicate(timeout=PATIENCE)[0]
    assert "Traceback" not in output and bool(job.returncode) == fails, output
    return output


def write(folder, batch, body=BODY + ACCURACY + LOSS):
    sources = data("train", "phase: TRAIN", "mirror: true", batch) + data("test", "phase: TEST")
    write_net(folder, body, sources=sources)


def saved(path):
    with Net("net.prototxt", "TRAIN", weights=path) as net:
        return {f"{name}[{n}]": each for name, blobs in weights_of(net).items() for n, each in enumerate(blobs)}


def assert_weights(path, expected, tolerance=1e-4):
    for name, values in saved(path).items():
        np.testing.assert_allclose(values, expected[name], rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(
    ("ranks", "kind", "more"),
    [(2, "SGD", ""), pytest.param(3, "Adam", "iter_size: 2 clip_gradients: 0.3", marks=pytest.mark.slow)],
)
def test_ranks_give_the_weights_of_one_process_with_all_their_batches(folder, start, ranks, kind, more):
    write(folder, batch=4)
    path = write_solver(folder, f"display: 1 test_iter: 3 test_interval: 10 weight_decay: 0.01 {more}", kind)
    lines = messages(finish(start("--solver", path, ranks=ranks)))
    write(folder, batch=4 * ranks)
    expected = trained(path, "cpu", 20)
    assert_weights("run_iter_20.caffemodel", expected)
    losses = [float(line.rpartition("= ")[2]) for line in lines if "iter/s" in line]
    np.testing.assert_allclose(losses, expected["losses"], atol=1e-4)


def wait_for(condition, job):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline, finish(job, fails=True)
        time.sleep(0.02)


def process_of(job, rank):
    children = psutil.Process(job.pid).children(recursive=True)
    return next(each for each in children if "train" in each.cmdline() and each.environ().get("PMI_RANK") == str(rank))


@pytest.mark.parametrize("victim", [1, pytest.param(0, marks=pytest.mark.slow)])
def test_a_dead_rank_ends_the_job_which_resumes_as_if_nothing_had_happened(folder, start, victim):
    write(folder, 4, BODY + layer("Dropout", "scores", "scores", "dropout_param { dropout_ratio: 0.1 }", "drop") + LOSS)
    job = start("--solver", write_solver(folder, "snapshot: 20", max_iter=10**9))
    wait_for((folder / "run_iter_60.solverstate").exists, job)
    processes = [process_of(job, rank) for rank in (0, 1)]
    processes[victim].kill()
    advice = re.search(r"one of its processes died.* --snapshot (.*)", finish(job, fails=True))
    assert not psutil.wait_procs(processes, timeout=PATIENCE)[1]
    assert int(re.search(r"_iter_(\d+)", advice[1])[1]) >= 40 and os.path.exists(*shlex.split(advice[1]))
    finish(
        start("--solver", write_solver(folder, prefix="again", max_iter=60), "--snapshot", "run_iter_20.solverstate")
    )
    assert_weights("again_iter_60.caffemodel", saved("run_iter_60.caffemodel"), tolerance=1e-6)


def test_rank_0_records_one_run_and_ctrl_c_stops_it_with_a_snapshot(folder, start):
    project = create_project(folder / "project", "logistic").folder
    set_solver(project, max_iter=10**9, test_iter=[1], snapshot=0)
    job = start("project")
    wait_for(lambda: any(path.stat().st_size > 2000 for path in project.glob("runs/*/metrics*")), job)
    job.send_signal(signal.SIGINT)
    assert "died" not in finish(job)
    [run] = map(Run, filter(os.path.isdir, project.glob("runs/[!.]*")))
    assert run.info()["status"] == "stopped" and run.snapshots()[-1].iteration == run.info()["iteration"]


def test_a_bad_record_that_only_another_rank_reads_is_reported(folder, start):
    write(folder, batch=4)
    with lmdb.open("train") as database, database.begin(write=True) as writing:
        writing.put(b"%08d" % 5, b"\x08\x01\x10\x06\x18\x06")  # an image without pixels
    output = finish(start("--solver", write_solver(folder)), fails=True)
    assert len(re.findall(r'Rank 1: Layer "data": .*ecord 5', output)) == 1 and "died" not in output, output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"), [("0.02", "1e30", "The loss is"), ("net.", "none.", "none.prototxt")]
)
def test_what_ends_the_job_is_said_once(folder, start, old, new, message):
    write(folder, batch=4)
    path = write_solver(folder)
    path.write_text(path.read_text().replace(old, new))
    output = finish(start("--solver", path), fails=True)
    assert output.count(message) == 1 and "died" not in output, output


@pytest.mark.slow
@pytest.mark.parametrize("differs", [True, False])
def test_a_python_data_layer_knows_its_rank_and_must_use_it(folder, start, differs):
    (folder / "ranked_source.py").write_text(SOURCE)
    trust(folder)
    settings = f'python_param {{ module: "ranked_source" layer: "Source" param_str: "{differs:d}" }}'
    write_net(folder, dense("data", "scores", 3) + LOSS, sources=layer("Python", "", "data label", settings))
    output = finish(start("--solver", write_solver(folder, max_iter=2)), fails=not differs)
    assert ("same batch" in output) != differs
    threads = [int((folder / f"rank{rank}of2").read_text()) for rank in (0, 1)]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    assert threads == [max(cores // 2, 1)] * 2


@pytest.mark.slow
def test_several_gpus_are_a_rank_each(folder):
    pytest.importorskip("numba_cuda")
    body = dense("data", "scores", 3) + LOSS
    write(folder, 2, body)
    path = write_solver(folder, max_iter=2)
    log = blobwire("train", "-solver", path, "-gpu", "0,0", NUMBA_ENABLE_CUDASIM="1").stderr
    assert "Using GPU 0" in log and "Training on 2 ranks" in log
    write(folder, 4, body)
    assert_weights("run_iter_2.caffemodel", trained(path, "cpu", 2))


def test_without_mpi4py_the_message_says_what_to_install(folder):
    (folder / "mpi4py.py").write_text("raise ImportError")
    error = blobwire("train", "--solver", "any", status=1, PMI_SIZE="2", PYTHONPATH=str(folder)).stderr
    assert 'pip install "blobwire[mpi]"' in error


def test_ranks_that_another_mpi_started_do_not_each_train_alone(folder):
    error = blobwire("train", "--solver", "any", status=1, OMPI_COMM_WORLD_SIZE="2").stderr
    assert "cannot find each other" in error


@pytest.mark.slow
def test_a_rank_without_a_gpu_is_an_error(folder, start, monkeypatch):
    pytest.importorskip("numba_cuda")
    monkeypatch.setenv("NUMBA_ENABLE_CUDASIM", "1")
    write(folder, batch=2)
    assert "Rank 1: -gpu 0 names fewer" in finish(start("--solver", write_solver(folder), "-gpu", 0), fails=True)
