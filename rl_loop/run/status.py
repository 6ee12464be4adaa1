"""What a loop last said about itself, for a report that another process writes."""

import dataclasses
import json
from typing import Self

from minigo import files
from rl_loop.run.run_directory import RunDirectory


@dataclasses.dataclass(frozen=True)
class Status:
    """The contents of `status.json`."""

    time: float  # Unix time
    is_running: bool
    progress: float  # from 0 to 1
    seconds_left: float | None = None
    stalled_workers: str | None = None  # the alarm's finding

    def save(self, run: RunDirectory) -> None:
        files.publish(run.status, json.dumps(dataclasses.asdict(self)).encode())

    @classmethod
    def load(cls, run: RunDirectory) -> Self | None:
        try:
            return cls(**json.loads(run.status.read_bytes()))
        except (OSError, ValueError, TypeError):  # A report can do without it.
            return None
