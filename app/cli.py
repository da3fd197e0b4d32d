"""Draw, train and try Caffe networks. Without a command, this opens the window on a project or a prototxt."""

import importlib
import io
import os
import pkgutil
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ..proto.errors import BlobwireError
from ..proto.files import describe_error
from ..proto.values import closest
from . import commands
from .flags import FlagParser, flag_name


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names that the terminal's encoding lacks
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except BlobwireError as error:
        print(error, file=sys.stderr)
        return 1
    except MemoryError:
        print("There is not enough memory. Try a smaller batch_size, net or data set.", file=sys.stderr)
        return 1
    except UnicodeEncodeError as error:  # Caffe's files hold only UTF-8
        print(f"{error.object!r} is not UTF-8 text. Rename it.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:  # such as a folder that may not be looked into
        print(describe_error(error), file=sys.stderr)
        return 1
    return status


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__) if not module.name.startswith("_")]


def _command(name: str) -> ModuleType:
    return importlib.import_module(f"{commands.__name__}.{name}")


def _dispatch(arguments: list[str]) -> int:
    position = _command_position(arguments)
    if position is None:
        return _without_command(arguments)
    name = arguments.pop(position)
    command = _command(name)
    if not hasattr(command, "add_flags"):
        return command.run(arguments) or 0
    from .terminal import start_logging  # the window logs to its own panel

    parser = FlagParser(f"blobwire {name}", command.__doc__)
    command.add_flags(parser)
    options = parser.read(arguments)
    start_logging(name, options.minloglevel, options.log_dir)
    return command.run(options) or 0


def _command_position(arguments: list[str]) -> int | None:
    """As in Caffe, flags may come before the command. A flag's value is not the command if another word can be."""
    names = command_names()
    found = [position for position, word in enumerate(arguments) if word in names]
    if not found or (found[0] and flag_name(arguments[0]) is None):
        return None
    return next((n for n in found if not n or "=" in arguments[n - 1] or not flag_name(arguments[n - 1])), found[-1])


def _without_command(arguments: list[str]) -> int:
    flags = [flag_name(word) for word in arguments]
    if "version" in flags:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print("blobwire version", version("blobwire"))
        except PackageNotFoundError:
            print("blobwire, from a checkout that is not installed")
    elif {"h", "help"}.intersection(flags):
        print(_usage())
    elif any(flags) or len(arguments) > 1 or (arguments and not Path(arguments[0]).exists()):
        guess = closest(arguments[0], command_names())
        hint = f'Did you mean "{guess}"?' if guess else "See blobwire --help."
        if flags[0] or Path(arguments[0]).exists():
            raise BlobwireError("Give a command, or one file or folder to open. See blobwire --help.")
        raise BlobwireError(f'There is no command, file or folder "{arguments[0]}". {hint}')
    else:
        return _open_window(Path(arguments[0]) if arguments else None)
    return 0


def _usage() -> str:
    rows = [f"  {name:27}{(_command(name).__doc__ or '').splitlines()[0]}" for name in command_names()]
    head = ["usage: blobwire [FILE or FOLDER]", "       blobwire COMMAND [--help]", "", __doc__, "", "commands:"]
    return "\n".join(head + rows)


def _open_window(path: Path | None) -> int:
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        program = shlex.join([sys.executable, sys.argv[0]] if sys.argv[0].endswith(".py") else sys.argv[:1])
        raise BlobwireError(
            "There is no display, so the window cannot open. To train LeNet without it, run:\n\n"
            f"    {program} new lenet && {program} train lenet\n"
        )
    from .window.launch import launch

    return launch(path)
