"""Caffe's flags, signals, paths and log lines."""

import contextlib
import os
import re
import signal
import subprocess
import sys

import pytest

from blobwire.app.cli import command_names
from blobwire.engine.runs.run import latest_weights, list_runs
from tests.app.commands.running import COMMAND, blobwire, messages, replace_in, set_solver

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks these signals and terminals")


@pytest.mark.parametrize(
    "words",
    [
        "time -model NET -iterations 1",
        "time --model=NET --iterations=1 --logtostderr -v 2",
        "-iterations 1 -model NET time -weights ignored -sigint-effect stop",
        "time –model NET –iterations 1 -gpu=",
    ],
)
def test_flags_are_taken_in_every_style(run, project, words):
    assert "Testing for 1 iterations." in run(*words.replace("NET", "project/net.prototxt").split()).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("trian", 'Did you mean "train"?'),
        ("train", "--solver"),
        ("train -solve x", "unrecognized arguments: --solve"),
        ("train -solver missing.prototxt", "missing.prototxt: there is no such file"),
        ("train project -snapshot a -weights b", "not both"),
        ("train project -weights gone.caffemodel", "gone.caffemodel: there is no such file"),
        ("test -model project/net.prototxt", "--weights"),
        ("time -model project/net.prototxt -iterations 0", "above 0"),
        ("check project --json=maybe", "true or false"),
    ],
)
def test_a_wrong_command_fails_and_says_why(run, project, words, cause):
    assert cause in run(*words.split(), status=1).err


def test_help_lists_every_command(run):
    listed = run("--help").out
    assert all(re.search(rf"(?m)^  {name} +\w", listed) for name in command_names())
    assert "version" in run("-version").out
    assert "CPU" in run("device_query").err


def test_glog_settings_are_obeyed(project, tmp_path):
    assert not blobwire("time", "-model", project / "net.prototxt", "-iterations=1", GLOG_minloglevel="2").stderr
    done = blobwire("device_query", "--log_dir", tmp_path / "logs")
    assert [log.read_text() for log in (tmp_path / "logs").iterdir()] == [done.stderr]


def test_a_solver_that_names_its_own_snapshot_folder_is_obeyed(run, project, tmp_path):
    set_solver(project, snapshot_prefix="not/made/yet/mine")
    run("train", "-solver", "project/solver.prototxt")
    assert (tmp_path / "not/made/yet/mine_iter_4.caffemodel").exists()
    assert not list_runs(project)


def test_stages_and_levels_reach_the_training_net(run, project):
    replace_in(project / "net.prototxt", "phase: TRAIN", 'phase: TRAIN stage: "a" stage: "b" min_level: 2')
    run("train", project, "-stage", "a", status=1)
    run("train", project, "-stage", "a,b", "-level", 2)


def test_a_run_resumes_and_fine_tunes(run, project):
    set_solver(project, snapshot=2)
    run("train", project)
    middle, end = list_runs(project)[0].snapshots()
    assert "Resuming from" in run("train", project, "-snapshot", middle.state).err
    assert latest_weights(project) != end.weights
    assert latest_weights(project).read_bytes() == end.weights.read_bytes()
    assert "Finetuning from" in run("train", project, "-weights", end.weights).err
    assert "weights" in run("train", project, "-snapshot", end.weights, status=1).err
    assert "max_iter" in run("train", project, "-snapshot", end.state, status=1).err


def _read_until(process, text):
    assert any(text in line for line in iter(process.stderr.readline, ""))


@posix_only
def test_sighup_snapshots_and_sigint_stops(project):
    set_solver(project, max_iter=100000, display=1, test_interval=1000)
    with subprocess.Popen([*COMMAND, "train", project], stderr=subprocess.PIPE, text=True) as process:
        _read_until(process, "lr = ")
        process.send_signal(signal.SIGHUP)
        _read_until(process, "Snapshotting solver state")
        _read_until(process, "lr = ")
        process.send_signal(signal.SIGINT)
        ending = messages(process.stderr.read())[-2:]
    [run] = list_runs(project)
    assert (process.returncode, ending) == (0, ["Optimization stopped early.", "Optimization Done."])
    assert (run.info()["status"], len(run.snapshots())) == ("stopped", 2)


@posix_only
def test_a_terminal_gets_a_progress_bar(project):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    shown = b""
    with subprocess.Popen([*COMMAND, "train", project], stderr=terminal), os.fdopen(screen, "rb", 0) as output:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal ends
            while more := output.read(4096):
                shown += more
    assert re.search(rb"Training: +\d+%", shown)


_PARSED = re.compile(
    r"Iteration \d|lr = |, loss = |Solving|net output|Snapshotting|Optimization|Policy|MultiStep|Top sh"
)


def _skeleton(log):
    lines = (line.replace("_iter", " iter") for line in messages(log) if _PARSED.search(line))
    return [re.sub(r"\S*/\S* iter|-?(\d[\d.]*(e[-+]\d+)?|nan|inf)", "#", line) for line in lines]


@pytest.mark.caffe
def test_the_lines_that_parsers_read_are_those_of_caffe(project, caffe_bin):
    set_solver(project, lr_policy="multistep", stepvalue=[3], gamma=0.5, snapshot=3, snapshot_prefix="data/lenet")
    theirs = subprocess.run(
        [caffe_bin / "caffe", "train", "-solver", "solver.prototxt"], cwd=project, capture_output=True, text=True
    )
    ours = blobwire("train", "-solver", "solver.prototxt", cwd=project)
    assert len(messages(ours.stderr)) == len(ours.stderr.splitlines())
    assert _skeleton(ours.stderr) == _skeleton(theirs.stderr)
