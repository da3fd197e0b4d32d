import pytest

from tests.engine.checks.mistakes import Mistake, assert_one_problem
from tests.engine.layers.nets import layer

MISTAKES = {
    "no net": Mistake({'net: "net.prototxt"': ""}, "error", "exactly one of net,", ""),
    "no policy": Mistake(
        {'lr_policy: "step"\ngamma: 0.1\nstepsize: 100': ""}, "error", "no lr_policy", "", "Set lr_policy to fixed",
    ),
    "misspelt policy": Mistake({'"step"': '"Step"'}, "error", 'no lr_policy "Step"', "Step", "Set lr_policy to step"),
    "no stepsize": Mistake({"stepsize: 100": ""}, "error", "needs a stepsize", "", "Set stepsize to 5000"),
    "no gamma": Mistake({"gamma: 0.1": ""}, "warning", "learning stops", "", "Set gamma to 0.1"),
    "rising rate": Mistake({"gamma: 0.1": "gamma: 10"}, "warning", "grow", "gamma", "Set gamma to 0.1"),
    "steps out of order": Mistake(
        {'"step"': '"multistep"', "stepsize: 100": "stepvalue: 90 stepvalue: 30"}, "error", "rising order", "90",
        "Sort them",
    ),
    "multistep without steps": Mistake(
        {'"step"': '"multistep"'}, "warning", "needs a stepvalue", "", "Use the step policy"
    ),
    "another policy's setting": Mistake(
        {"gamma: 0.1": "gamma: 0.1\npower: 2"}, "warning", "ignores power", "power", "Remove power",
    ),
    "no rate": Mistake({"base_lr: 0.01": ""}, "warning", "will not learn", "", "Set base_lr to 0.01"),
    "rate that is no number": Mistake({"base_lr: 0.01": "base_lr: nan"}, "error", "finite", "nan"),
    "no max_iter": Mistake({"max_iter: 200": ""}, "warning", "nothing to train", "", "Set max_iter to 10000"),
    "misspelt type": Mistake(
        {"momentum": 'type: "adam"\nmomentum'}, "error", 'no type "adam"', "adam", "Set type to Adam",
    ),
    "Adam without momentum": Mistake(
        {"momentum: 0.9": 'type: "Adam"'}, "warning", "0.9 is usual", "", "Set momentum to 0.9",
    ),
    "AdaGrad with momentum": Mistake(
        {"momentum": 'type: "AdaGrad"\nmomentum'}, "error", "no momentum", "0.9", "Set momentum to 0",
    ),
    "momentum in percent": Mistake({"momentum: 0.9": "momentum: 90"}, "error", "below 1", "90", "Set momentum to 0.9"),
    "negative decay": Mistake(
        {"momentum": "weight_decay: -0.1\nmomentum"}, "warning", "grow", "decay", "Set weight_decay to 0.1",
    ),
    "no test_interval": Mistake(
        {"test_interval: 50": ""}, "error", "needs a test_interval", "", "Set test_interval to 500",
    ),
    "never tested": Mistake({"test_iter: 4": ""}, "warning", "never tested", "", "Test it while training"),
    "part of the test set": Mistake(
        {"test_iter: 4": "test_iter: 2"}, "warning", "2 × 5 = 10, but there are 20", "test_iter", "Set test_iter to 4",
    ),
    "testing before there are statistics": Mistake(
        {"# more\n": layer("BatchNorm", "pool", "pool", name="bn")}, "warning", "huge loss", "", "Skip that test"
    ),
    "snapshots without a prefix": Mistake(
        {"max_iter": "snapshot: 10\nmax_iter"}, "portability", "needs a snapshot_prefix", "",
        "Set snapshot_prefix to snapshot",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(folder, name):
    assert_one_problem(folder, MISTAKES[name])
