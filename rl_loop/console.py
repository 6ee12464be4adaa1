"""What commands show: results on stdout; warnings and progress bars on stderr."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import time
from typing import Any, Callable, Iterator, TextIO

from tqdm import tqdm

_NOBODY_READS = (errno.EPIPE, errno.EIO)  # from a closed pipe, and from a closed terminal

_logs: list[Callable[[str], None]] = []  # of the `timed` blocks that are open


def say(line: str) -> None:
    """Prints a line without tearing a progress bar."""
    _write(line, sys.stdout)


def note(line: str) -> None:
    _write(line, sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    """Work goes on when nobody reads: Ctrl-C ends the `tee` after a command first."""
    if _logs:
        stamped = with_time(text)
        _logs[-1](stamped)
        text = text if stream.isatty() else stamped
    try:
        tqdm.write(text, file=stream)
        stream.flush()
    except OSError as error:
        if error.errno not in _NOBODY_READS:
            raise
        _discard(stream)


def _discard(stream: TextIO) -> None:
    """Otherwise Python would complain again at exit."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def with_time(text: str) -> str:
    """Each of its lines that is not empty, after the date and the time."""
    now = time.strftime("%Y-%m-%d %H:%M:%S")
    return "\n".join(f"{now}  {line}" for line in text.splitlines() if line)


@contextlib.contextmanager
def timed(log: Callable[[str], None]) -> Iterator[None]:
    """In the block, lines carry the time unless they go to a terminal. `log` gets them too."""
    _logs.append(log)
    try:
        yield
    finally:
        _logs.remove(log)


@contextlib.contextmanager
def reader_may_leave() -> Iterator[None]:
    """Ends the block quietly once nobody reads stdout."""
    try:
        yield
    except BrokenPipeError:
        _discard(sys.stdout)


def warn(message: str) -> None:
    note(f"warning: {message}")


def progress_bar(total: float | None, hidden: bool = False, **options: Any) -> tqdm:
    """A bar that shows only on a terminal, so that logs stay clean."""
    return tqdm(total=total, disable=hidden or None, leave=False, dynamic_ncols=True, **options)


def counted(count: int, noun: str) -> str:
    """Such as `1 game` or `2,000 games`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_losses(losses: dict[str, float]) -> str:
    """Leaves out the targets that no example had."""
    forms = {
        "policy_loss": "policy {:.3f}",
        "value_loss": "value {:.3f}",
        "ownership_loss": "ownership {:.3f}",
        "score_error": "score off by {:.1f}",
        "extra_loss": "extra {:.3f}",
    }
    return ", ".join(form.format(losses[name]) for name, form in forms.items() if losses.get(name))


def warn_of_network_flags(names: list[str], model: object) -> None:
    """A model describes itself, so flags that describe another go unused."""
    if names:
        warn(f"{model} was not made with the given --{', --'.join(names)}, and is used as it is")
