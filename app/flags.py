"""Command-line flags as Caffe's tools take them."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ..proto.errors import BlobwireError

_FLAG = re.compile(r"(?:--?|[–—])([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)  # web pages turn -- into a dash
_TRUTHS = dict.fromkeys(("1", "t", "true", "y", "yes"), True) | dict.fromkeys(("0", "f", "false", "n", "no"), False)
_LARGEST_FLOAT32 = 3.4e38
_GLOG_SWITCHES = ("logtostderr", "alsologtostderr", "colorlogtostderr", "log_prefix")
_GLOG_SETTINGS = ("v", "vmodule", "stderrthreshold", "logbuflevel", "logbufsecs", "max_log_size")


def flag_name(word: str) -> str | None:
    match = _FLAG.fullmatch(word)
    return match[1].replace("-", "_") if match else None


class FlagParser(argparse.ArgumentParser):
    """One dash or two, `=` or a space, `-` for `_`, and switches as `--x`, `--nox` or `--x=false`."""

    def __init__(self, program: str, description: str | None) -> None:
        super().__init__(program, description=description, allow_abbrev=False)
        self._switches: set[str] = set()
        hidden = argparse.SUPPRESS
        self.add_argument("--minloglevel", type=int, default=os.environ.get("GLOG_minloglevel") or 0, help=hidden)  # noqa: SIM112
        self.add_argument("--log_dir", type=Path, default=os.environ.get("GLOG_log_dir") or None, help=hidden)  # noqa: SIM112
        for name in _GLOG_SWITCHES:
            self.add_switch(name, hidden)
        self.ignore(*_GLOG_SETTINGS)

    def add_switch(self, name: str, help: str, default: bool | None = False) -> None:
        self._switches.add(name)
        self.add_argument(f"--{name}", action="store_true", default=default, help=help)
        self.add_argument(f"--no{name}", action="store_false", default=default, dest=name, help=argparse.SUPPRESS)

    def ignore(self, *names: str) -> None:
        """Accept flags that mean nothing here, since existing scripts pass them."""
        for name in names:
            self.add_argument(f"--{name}", help=argparse.SUPPRESS)

    def read(self, arguments: Sequence[str]) -> Any:
        return self.parse_intermixed_args(list(self._standard(arguments)), argparse.Namespace(as_typed=arguments))

    def _standard(self, arguments: Sequence[str]) -> Iterator[str]:
        for position, word in enumerate(arguments):
            if word == "--":
                yield from arguments[position:]
                return
            name, value = flag_name(word), word.partition("=")[2]
            if name is None:
                yield word
            elif "=" not in word:
                yield "--help" if name == "h" else f"--{name}"
            elif name not in self._switches:
                yield f"--{name}={value}"
            elif value.lower() in _TRUTHS:
                yield f"--{name}" if _TRUTHS[value.lower()] else f"--no{name}"
            else:
                self.error(f"--{name} is true or false, not {value!r}")

    def error(self, message: str) -> NoReturn:
        raise BlobwireError(f"{self.prog}: {message}. See {self.prog} --help.")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def finite(text: str) -> float:
    """As a float32, which is what nets compute with."""
    with suppress(ValueError):
        if abs(number := float(text)) <= _LARGEST_FLOAT32:
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")


def comma_list(text: str) -> list[str]:
    return [part for part in text.split(",") if part]


def optional_path(text: str) -> Path | None:
    """Scripts pass an empty value for a flag that they do not need."""
    return Path(text) if text else None


def add_backend(parser: FlagParser, name: str = "--backend") -> None:
    kinds = ("LMDB", "LEVELDB")
    parser.add_argument(name, type=str.upper, choices=kinds, default="LMDB", help="the kind of database")


def add_state(parser: FlagParser) -> None:
    parser.add_argument("--stage", type=comma_list, default=[], help="the net's stages, separated by commas")
    parser.add_argument("--level", type=int, help="the net's level")


def add_phase(parser: FlagParser, default: str | None, help: str) -> None:
    parser.add_argument("--phase", type=str.upper, choices=("TRAIN", "TEST"), default=default, help=help)


def add_caffe_flags(parser: FlagParser) -> None:
    """Call it last: each of `caffe`'s commands also accepts the flags of the others."""
    add_state(parser)
    parser.add_argument("--gpu", default="", metavar="IDS", help="the GPUs to use")
    names = ("solver", "model", "weights", "snapshot", "phase", "iterations", "sigint_effect", "sighup_effect")
    parser.ignore(*(name for name in names if f"--{name}" not in parser._option_string_actions))


def chosen_device(gpu: str) -> str | None:
    """None leaves the choice to the solver. Of several GPUs, Caffe's commands other than `train` use the first."""
    from ..engine.backends.devices import listed_gpus

    return listed_gpus(gpu)[0].device if gpu else None
