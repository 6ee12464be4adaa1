"""Which of Bigtable's errors are worth another try, and for how long."""

from __future__ import annotations

import dataclasses
import random
import time
from typing import Callable

from google.api_core import exceptions
from google.auth import exceptions as auth_exceptions

from minigo.errors import MinigoError
from preprocessing.queues import ServiceAwayError

MAX_PAUSE_SECONDS = 5.0
FAILURES = (exceptions.GoogleAPIError, auth_exceptions.GoogleAuthError)  # all that a call can have

_FIRST_PAUSE_SECONDS = 0.05
_PASSING = (
    exceptions.ServiceUnavailable,
    exceptions.DeadlineExceeded,
    exceptions.Aborted,
    exceptions.Cancelled,
    exceptions.InternalServerError,
    exceptions.ResourceExhausted,
    auth_exceptions.TransportError,
)


@dataclasses.dataclass(frozen=True)
class Patience:
    """How a caller sits out an outage."""

    seconds: float = 600.0
    warn: Callable[[str], None] = lambda message: None
    should_stop: Callable[[], bool] = lambda: False
    from_the_start: bool = False  # for an address that has answered before


def is_passing(error: BaseException) -> bool:
    return isinstance(error, _PASSING)


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300]


class Attempts:
    """The tries of one call to the table at `path`, from the first one on."""

    def __init__(self, path: str, patience: Patience) -> None:
        self._where = f"Bigtable's {path}"
        self._patience = patience
        self._started = time.monotonic()
        self._pause = _FIRST_PAUSE_SECONDS
        self._has_warned = False

    def refusal(self, error: BaseException) -> MinigoError:
        return MinigoError(f"{self._where} refused a call: {one_line(error)}")

    def pause(self, error: BaseException, is_hopeless: bool) -> None:
        """Waits before the next try, or raises if there is to be none."""
        patience, waited = self._patience, time.monotonic() - self._started
        if is_hopeless or waited >= patience.seconds or patience.should_stop():
            raise ServiceAwayError(
                f"cannot reach {self._where} after {waited:.0f} s: {one_line(error)}"
            ) from None
        if waited > 1 and not self._has_warned:
            patience.warn(f"{self._where} is away; trying for {patience.seconds:g} s")
            self._has_warned = True
        # At random, so that workers do not return as one.
        time.sleep(random.uniform(self._pause / 2, self._pause))
        self._pause = min(2 * self._pause, MAX_PAUSE_SECONDS)
