"""Ctrl-C and SIGTERM."""

from __future__ import annotations

import contextlib
import signal
from typing import Any, Callable, Iterator


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Turns both signals into a question, "should I stop?", for work that must save first."""
    received: list[int] = []

    def remember(number: int, frame: Any) -> None:
        received.append(number)

    previous = {
        number: signal.signal(number, remember) for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            # A signal often comes twice, to the process and to its group.
            signal.signal(number, signal.SIG_IGN if received else handler)
