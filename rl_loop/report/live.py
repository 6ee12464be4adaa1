"""Keeps a running loop's status file and page up to date, at a small share of its time."""

import dataclasses
import math
import time

from minigo import errors, files
from rl_loop import console
from rl_loop.report import page
from rl_loop.report.runs import Run
from rl_loop.run import disk_use
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status

_SECONDS = 60.0  # between writes at most, unless they would then take more than their share
_SHARE_OF_TIME = 0.01


class LiveReport:
    """The writer of a running loop's page and status."""

    def __init__(self, run: RunDirectory, history: list[Metrics]) -> None:
        self._run = run
        self._history = history
        self._due = self._allowed = 0.0
        self.disk_bytes = 0  # as of the last write

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= max(self._due, self._allowed)

    def outdate(self, urgently: bool = False) -> None:
        """There is news. If it is urgent, the share of time does not hold it back."""
        self._due = 0.0
        if urgently:
            self._allowed = 0.0

    def write(self, status: Status) -> None:
        started, run = time.monotonic(), self._run
        self._due, self._allowed = started + _SECONDS, math.inf
        try:
            self.disk_bytes = disk_use.measure(run.root).size
            dataclasses.replace(status, disk_bytes=self.disk_bytes).save(run)
            shown = Run(str(run.root), run, self._history.copy(), status)  # The run may go on.
            page.write([shown], run.report, console.note)
        except (errors.MinigoError, OSError) as error:
            if status.is_running:  # At the end it would hide the failure that ended the run.
                files.require_unmoved(run.root)
                console.warn(f"the report is not up to date: {errors.describe(error)}")
        # Unless urgent news has come meanwhile.
        self._allowed = min(self._allowed, started + (time.monotonic() - started) / _SHARE_OF_TIME)
