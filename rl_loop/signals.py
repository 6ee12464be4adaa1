"""Ctrl-C and SIGTERM."""

from __future__ import annotations

import contextlib
import signal
import threading
from typing import Any, Callable, Iterator


def _ours() -> tuple[int, ...]:
    is_main = threading.current_thread() is threading.main_thread()
    return (signal.SIGINT, signal.SIGTERM) if is_main else ()


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Gives a calling program its handlers back. A command that was stopped leaves them ignored."""
    previous = {number: signal.getsignal(number) for number in _ours()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def deferred() -> Iterator[Callable[[], bool]]:
    """Turns both signals into a question, "should I stop?", for work that must save first.

    Off the main thread, which alone gets signals, the answer is always no.
    """
    received: list[int] = []

    def remember(number: int, frame: Any) -> None:
        received.append(number)

    previous = {number: signal.signal(number, remember) for number in _ours()}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in previous.items():
            # A signal often comes twice, to the process and to its group.
            signal.signal(number, signal.SIG_IGN if received else handler)
