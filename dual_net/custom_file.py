"""The Python file that `--custom` names, with a user's own `trunk`, `extra_loss` or both."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import re
import sys
import traceback
import types
from pathlib import Path
from typing import Iterator, NamedTuple

from dual_net.config import ExtraLossFunction, TrunkFunction
from minigo.errors import CustomCodeError

MAX_BYTES = 1 << 20
_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*m")  # Keras puts these into its messages.


class CustomCode(NamedTuple):
    """The file's functions, under their names there and in `EstimatorConfig`."""

    trunk: TrunkFunction | None = None
    extra_loss: ExtraLossFunction | None = None


@dataclasses.dataclass(frozen=True)
class CustomFile:
    """The file's text. Workers get this, so they need no copy of it and never see a later edit."""

    path: str  # absolute
    source: str

    @classmethod
    def read(cls, path: Path) -> CustomFile:
        """Reads the file without running it."""
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise CustomCodeError(f"cannot read --custom={path}: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise CustomCodeError(f"--custom={path} is larger than {MAX_BYTES >> 20} MiB")
        try:
            source = importlib.util.decode_source(data)
            compile(source, str(path), "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise CustomCodeError(f"--custom={path} is not valid Python: {error}") from None
        return cls(str(path.absolute()), source)


@functools.lru_cache(maxsize=None)
def run(file: CustomFile | None) -> CustomCode:
    """Runs the file, once in each process.

    It will import Keras, so the device must be open: Keras takes its settings only when it starts.
    """
    if file is None:
        return CustomCode()
    module = types.ModuleType(f"minigo_custom_{hashlib.sha256(file.source.encode()).hexdigest()}")
    module.__file__ = file.path
    sys.modules[module.__name__] = module
    sys.path.append(str(Path(file.path).parent))  # It may import the modules beside it.
    with blamed(f"--custom={file.path}", file.path):
        exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    functions = {name: getattr(module, name, None) for name in CustomCode._fields}
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise CustomCodeError(f"`{name}` in {file.path} is not a function")
    if not any(functions.values()):
        raise CustomCodeError(
            f"{file.path} defines neither trunk(x, config) nor extra_loss(outputs, examples)"
        )
    return CustomCode(**functions)


def file_of(function: object) -> str:
    """Where a function was written, or "" if that is unknown."""
    return getattr(getattr(function, "__code__", None), "co_filename", "")


@contextlib.contextmanager
def blamed(what: str, path: str) -> Iterator[None]:
    """Turns a failure of the user's code into one line, which names its place in the file."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        place = f" at line {lines[-1]} of {Path(path).name}" if lines else ""
        message = " ".join(_TERMINAL_STYLE.sub("", str(error)).split())[:300]
        raise CustomCodeError(f"{what} failed{place}: {type(error).__name__}: {message}") from error
