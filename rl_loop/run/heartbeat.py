"""Keeps a running loop's `status.json` fresh, even while the loop compiles or plays a match."""

import contextlib
import dataclasses
import os
import socket
import threading
import time
from types import TracebackType
from typing import Any, Self

from minigo import errors
from rl_loop import console
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.run.status import Status

_SECONDS = 5.0


class Heartbeat:
    """The loop's status. Inside a `with` block a thread stores it; leaving stores how it ended."""

    def __init__(self, run: RunDirectory) -> None:
        self._run = run
        earlier = Status.load(run, console.warn)
        self._status = Status(
            time=time.time(),
            is_running=True,
            progress=0.0,
            host=socket.gethostname(),
            pid=os.getpid(),
            disk_bytes=earlier.disk_bytes if earlier else 0,
        )
        self._noting = threading.Lock()
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)

    def __enter__(self) -> Self:
        self.beat()
        self._thread.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._has_ended.set()
        self._thread.join()
        self.note_end(error)
        self.beat()

    @property
    def status(self) -> Status:
        return dataclasses.replace(self._status, time=time.time())

    def note(self, **fields: Any) -> None:
        """Changes fields of the `Status`."""
        with self._noting:
            self._status = dataclasses.replace(self._status, **fields)

    def note_totals(self, state: LoopState, progress: float) -> None:
        tallies = state.tallies()
        self.note(
            progress=progress,
            seconds=state.seconds,
            games=tallies["games"],
            evaluations=tallies["evaluations"],
            examples=state.examples,
        )

    def note_end(self, error: BaseException | None) -> None:
        """Ctrl-C is no failure."""
        cause = None
        if isinstance(error, Exception):
            cause = errors.describe(error) or type(error).__name__
        self.note(
            is_running=False,
            error=cause,
            seconds_left=None,
            stalled_workers=None,
            workers=0,
            writers=0,
        )

    def beat(self) -> None:
        """Stores the status now. Whatever keeps it from that, the loop will meet and report."""
        with contextlib.suppress(errors.MinigoError, OSError):
            self.status.save(self._run)

    def _keep_beating(self) -> None:
        while not self._has_ended.wait(_SECONDS):
            self.beat()
