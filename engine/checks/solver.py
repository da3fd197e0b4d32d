"""Problems in a solver's settings."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from ...proto.messages import SolverParameter
from ...proto.values import closest
from ..learning_rate import POLICIES
from ..problems import Edit, Fix, Problem, Severity, counted, setting_fix
from ..update_rules import RULES

NET_FIELDS = ("net", "net_param", "train_net", "train_net_param")
POLICY_SETTINGS = {
    "fixed": (),
    "step": ("gamma", "stepsize"),
    "multistep": ("gamma", "stepvalue"),
    "exp": ("gamma",),
    "inv": ("gamma", "power"),
    "poly": ("power",),
    "sigmoid": ("gamma", "stepsize"),
}


def check_solver(settings: SolverParameter) -> list[Problem]:
    """`settings` must be upgraded already."""
    schedule = list(_policy(settings))
    unused = [] if schedule else _unused(settings)  # a setting meant for another policy is the same mistake
    return [*_nets(settings), *_ranges(settings), *_rule(settings), *schedule, *unused, *_portability(settings)]


def _problem(name: str, message: str, value: str | float | None = None, severity: Severity = Severity.ERROR) -> Problem:
    fix = None if value is None else setting_fix((name,), value)
    return Problem(severity, message, (name,), fix, in_solver=True)


def _choice(settings: SolverParameter, name: str, known: list[str]) -> Iterator[Problem]:
    if (value := getattr(settings, name)) not in known:
        start = f'There is no {name} "{value}".' if value else f"The solver has no {name}."
        yield _problem(name, f"{start} Use one of: {', '.join(known)}.", closest(value, known) or known[0])


def _nets(settings: SolverParameter) -> Iterator[Problem]:
    given = [name for name in NET_FIELDS if settings.HasField(name)]
    if len(given) != 1:
        yield _problem("net", f"The solver needs exactly one of {', '.join(NET_FIELDS)}, and has {len(given)}.")
        return
    own, tests = len(settings.test_net) + len(settings.test_net_param), len(settings.test_iter)
    if tests < own or (tests > own and not {"net", "net_param"}.intersection(given)):
        yield _problem("test_iter", f"There are {counted(own, 'test net')} and {tests} test_iter; give one each.")
    if len(settings.test_state) not in (0, tests):
        yield _problem("test_state", f"Give no test_state, or one for each of the {tests} test_iter.")
    if (least := min(settings.test_iter, default=1)) < 1:
        severity = Severity.ERROR if least else Severity.WARNING  # 0 is a usual way to turn tests off
        yield _problem("test_iter", f"test_iter is {least}; it must be at least 1 to test anything.", None, severity)
    if tests and settings.test_interval < 1:
        yield _problem("test_interval", "test_iter needs a test_interval: the iterations between tests.", 500)


def _ranges(settings: SolverParameter) -> Iterator[Problem]:
    for name, least in {"iter_size": 1, "average_loss": 1, "display": 0, "snapshot": 0, "max_iter": 0}.items():
        if getattr(settings, name) < least:
            yield _problem(name, f"{name} is {getattr(settings, name)}; it must be at least {least}.", least)
    for name in ("base_lr", "weight_decay", "gamma", "power", "delta", "clip_gradients"):
        if not math.isfinite(getattr(settings, name)):
            yield _problem(name, f"{name} must be a finite number.")
    if -math.inf < settings.base_lr <= 0:
        yield _problem(
            "base_lr", f"base_lr is {settings.base_lr:g}, so the net will not learn.", 0.01, Severity.WARNING
        )
    if -math.inf < settings.weight_decay < 0:
        message = "weight_decay is below 0, so it makes the weights grow."
        yield _problem("weight_decay", message, float(f"{-settings.weight_decay:g}"), Severity.WARNING)
    if settings.max_iter == 0:
        severity = Severity.ERROR if settings.lr_policy == "poly" else Severity.WARNING  # poly divides by it
        yield _problem("max_iter", "max_iter is 0, so there is nothing to train.", 10000, severity)


def _rule(settings: SolverParameter) -> Iterator[Problem]:
    yield from _choice(settings, "type", list(RULES))
    yield from _choice(settings, "regularization_type", ["L2", "L1"])
    if settings.type not in RULES:
        return
    used = RULES[settings.type].settings
    if settings.momentum and "momentum" not in used:
        yield _problem("momentum", f"{settings.type} takes no momentum.", 0)
    for name, usual in {"momentum": 0.9, "momentum2": 0.999, "rms_decay": 0.99}.items():
        if name in used and not 0 <= getattr(settings, name) < 1:
            yield _problem(name, f"{name} is {getattr(settings, name):g}; it must be at least 0 and below 1.", usual)
    if settings.type == "Adam" and not settings.HasField("momentum"):
        yield _problem("momentum", "Adam's momentum is 0 unless set; 0.9 is usual.", 0.9, Severity.WARNING)


def _policy(settings: SolverParameter) -> Iterator[Problem]:
    yield from _choice(settings, "lr_policy", list(POLICIES))
    policy = settings.lr_policy
    if policy == "step" and settings.stepsize < 1:
        yield _problem("stepsize", "The step policy needs a stepsize: the iterations between steps.", 5000)
    if policy == "poly" and settings.power < 0:
        yield _problem("power", "The poly policy needs a power of at least 0.", 1)
    if policy == "multistep" and not settings.stepvalue:
        problem = _problem("stepvalue", "The multistep policy needs a stepvalue for each step.", None, Severity.WARNING)
        fix = Fix("Use the step policy", (Edit(("lr_policy",), "step"),))
        yield replace(problem, fix=fix if settings.stepsize > 0 else None)
    if policy == "multistep" and any(a > b for a, b in itertools.pairwise(settings.stepvalue)):
        fix = Fix("Sort them", (Edit(("stepvalue",), sorted(settings.stepvalue)),))
        yield replace(_problem("stepvalue", "The stepvalues must be in rising order."), fix=fix)
    if policy in ("step", "multistep", "exp", "inv") and settings.gamma < 0:
        yield _problem("gamma", f"The {policy} policy needs a gamma of at least 0.", 0.1)
    if policy in ("step", "multistep", "exp") and settings.gamma == 0:
        yield _problem("gamma", "gamma is 0, so learning stops at the first step.", 0.1, Severity.WARNING)
    if policy == "exp" and 0 < settings.gamma <= 0.9:
        message = (
            f"The exp policy multiplies the rate by gamma at every iteration, so {settings.gamma:g} soon ends learning."
        )
        yield _problem("gamma", message, 0.9999, Severity.WARNING)
    if policy in ("step", "multistep", "exp") and settings.gamma > 1:
        message = f"gamma is {settings.gamma:g}, so the learning rate will grow instead of falling."
        yield _problem("gamma", message, 0.9999 if policy == "exp" else 0.1, Severity.WARNING)


def _unused(settings: SolverParameter) -> Iterator[Problem]:
    given, policy = {described.name for described, _ in settings.ListFields()}, settings.lr_policy
    groups: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = []
    if policy in POLICY_SETTINGS:
        groups.append((f"The {policy} policy", ("gamma", "power", "stepsize", "stepvalue"), POLICY_SETTINGS[policy]))
    if settings.type in RULES:
        groups.append((settings.type, ("momentum2", "rms_decay", "delta"), RULES[settings.type].settings))
    for user, names, used in groups:
        if unused := [name for name in names if name in given and name not in used]:
            fix = Fix(f"Remove {' and '.join(unused)}", tuple(Edit((name,), None) for name in unused))
            yield replace(
                _problem(unused[0], f"{user} ignores {' and '.join(unused)}.", None, Severity.WARNING), fix=fix
            )


def _portability(settings: SolverParameter) -> Iterator[Problem]:
    if settings.weights:
        message = "A solver in Caffe 1.0 has no weights field; it takes them from the -weights flag."
        yield _problem("weights", message, None, Severity.NOT_IN_CAFFE)
    if settings.snapshot > 0 and not settings.HasField("snapshot_prefix"):
        message = "Caffe 1.0 needs a snapshot_prefix to take snapshots."
        yield _problem("snapshot_prefix", message, "snapshot", Severity.NOT_IN_CAFFE)
