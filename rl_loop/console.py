"""What commands show: results on stdout; warnings and progress bars on stderr."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any, Iterator

from tqdm import tqdm


def say(line: str) -> None:
    """Prints a line without tearing a progress bar."""
    tqdm.write(line, file=sys.stdout)
    sys.stdout.flush()


@contextlib.contextmanager
def reader_may_leave() -> Iterator[None]:
    """Ends the block quietly once nobody reads stdout."""
    try:
        yield
    except BrokenPipeError:  # Python would complain of it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(line: str) -> None:
    tqdm.write(line, file=sys.stderr)


def warn(message: str) -> None:
    note(f"warning: {message}")


def progress_bar(total: float | None, hidden: bool = False, **options: Any) -> tqdm:
    """A bar that shows only on a terminal, so that logs stay clean."""
    return tqdm(total=total, disable=hidden or None, leave=False, dynamic_ncols=True, **options)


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
