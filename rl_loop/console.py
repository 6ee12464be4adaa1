"""What commands show: results on stdout; warnings and progress bars on stderr."""

from __future__ import annotations

import sys
from typing import Any

from tqdm import tqdm


def say(line: str) -> None:
    """Prints a line without tearing a progress bar."""
    tqdm.write(line, file=sys.stdout)
    sys.stdout.flush()


def note(line: str) -> None:
    tqdm.write(line, file=sys.stderr)


def warn(message: str) -> None:
    note(f"warning: {message}")


def progress_bar(total: float | None, **options: Any) -> tqdm:
    """A bar that shows only on a terminal, so that logs stay clean."""
    return tqdm(total=total, disable=None, leave=False, dynamic_ncols=True, **options)


def describe_losses(losses: dict[str, float]) -> str:
    return (
        f"policy {losses['policy_loss']:.3f}, value {losses['value_loss']:.3f}, "
        f"ownership {losses['ownership_loss']:.3f}, score off by {losses['score_error']:.1f}"
    )
