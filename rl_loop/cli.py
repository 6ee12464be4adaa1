"""`minigo COMMAND`: picks the command, and turns failures into one line and an exit status."""

from __future__ import annotations

import difflib
import importlib
import io
import json
import signal
import sys
from types import ModuleType
from typing import Sequence

from flags.settings import Settings
from minigo import errors, version
from minigo.errors import InputError, MinigoError
from rl_loop import console
from rl_loop.commands import COMMANDS

_HELP_WORDS = {"-h", "-help", "--help", "--helpfull", "--helpshort"}
_FULL_PYTHON = (3, 11)
# The commands that Graphcore's Python has, and the module for each.
_ON_OLD_PYTHON = {
    "train": "train",
    "validate": "validate",
    "doctor": "doctor",
    "benchmark": "benchmark_device",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 2 for wrong input, 1 for another failure and 130 if interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A player's name may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except (MinigoError, OSError, MemoryError) as error:
        console.note(f"minigo: {errors.describe(error) or 'out of memory'}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        console.note("minigo: interrupted")
        return 130


def _command_help(name: str, command: ModuleType, settings: Settings, is_full: bool) -> str:
    usage = " ".join(filter(None, ["usage: minigo", name, command.ARGUMENTS, "[flags]"]))
    parts = [usage, (command.__doc__ or "").strip()]
    if is_full or not hasattr(command, "MAIN_FLAGS"):
        parts.append(settings.help())
    else:
        parts.append(f"Main flags:\n{settings.help(command.MAIN_FLAGS)}")
        parts.append(f"`minigo {name} --helpfull` lists all its flags, by topic.")
    return "\n\n".join(parts)


def _dispatch(argv: Sequence[str]) -> int:
    name, *arguments = argv or ["--help"]
    if name in _HELP_WORDS or name == "help":
        rows = "\n".join(f"  {command:13} {text}" for command, text in COMMANDS.items())
        console.say(
            f"usage: minigo COMMAND [flags], or minigo --version\n\n{rows}\n\n"
            "`minigo COMMAND --help` lists its main flags, and --helpfull all of them."
        )
        return 0
    if name in ("--version", "-version"):
        print("minigo", version.current())
        return 0
    if name not in COMMANDS:
        close = difflib.get_close_matches(name, COMMANDS, n=1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(COMMANDS)}"
        raise InputError(f"unknown command {name!r}; {hint}")

    module = name if sys.version_info >= _FULL_PYTHON else _ON_OLD_PYTHON.get(name)
    if module is None:
        raise InputError(
            f"`{name}` needs Python 3.11 or newer; this one runs only {', '.join(_ON_OLD_PYTHON)}, "
            "and a loop in a newer one can use it as its --trainer_python"
        )
    command = importlib.import_module(f"rl_loop.commands.{module}")
    flags = [word for word in arguments if word not in _HELP_WORDS]
    settings = Settings(name, command.FLAGS, flags, getattr(command, "DEFAULTS", None))
    if flags != arguments:
        console.say(_command_help(name, command, settings, is_full="--helpfull" in arguments))
        return 0
    if settings.positional and not command.ARGUMENTS:
        raise InputError(f"`{name}` takes only flags, but was given {settings.positional[0]!r}")
    result = command.run(settings)
    if settings.json:
        console.say(json.dumps(result))
    return command.exit_status(result) if hasattr(command, "exit_status") else 0
