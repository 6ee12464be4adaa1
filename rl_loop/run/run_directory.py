"""Where a run keeps its files. docs/formats.md describes them."""

import contextlib
import json
import os
import re
from pathlib import Path

from minigo import files, model_file
from minigo.errors import DamagedFileError, InputError, NewerFormatError
from rl_loop.run.metrics import Metrics

FORMAT_VERSION = 1
_HEADER = "# minigo run directory, format version "


class RunDirectory:
    """The paths of one run, and its flags and metrics."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.flags = root / "flags.txt"
        self.metrics = root / "metrics.jsonl"
        self.models = root / "models"
        self.selfplay = root / "data" / "selfplay"
        self.holdout = root / "data" / "holdout"
        self.sgf = root / "sgf"
        self.report = root / "report.html"
        self.comparison = root / "comparison.html"
        self.work_dir = root / "work_dir"
        self.status = self.work_dir / "status.json"
        # What the workers play with: newer than any generation or, behind a gate, the best one.
        self.selfplay_weights = self.work_dir / f"selfplay{model_file.SUFFIX}"

    def model(self, generation: int) -> Path:
        return self.models / f"{generation:06d}{model_file.SUFFIX}"

    def newest_generation(self) -> int | None:
        return max(model_file.numbered_models(self.models), default=None)

    def exclusive(self) -> contextlib.AbstractContextManager[None]:
        """Holds the run for this process."""
        files.require_writable_folder(self.root)
        return files.exclusive(
            self.work_dir,
            f"another loop is already running in {self.root}; stop it or pick another --base_dir",
        )

    def has_flags(self) -> bool:
        """Whether a run has been started here. Raises if that was not by a version that we read."""
        if not self.flags.exists():
            return False
        header = re.search(f"{_HEADER}([0-9]+)".encode(), self.flags.read_bytes())
        if header is None:
            raise InputError(
                f"{self.flags} was not written by `minigo loop`, which would replace it; "
                "rename it or pick another --base_dir"
            )
        if int(header[1]) > FORMAT_VERSION:
            raise NewerFormatError(
                f"{self.root} has format version {int(header[1])}; upgrade minigo"
            )
        return True

    def require_run(self) -> None:
        if not (self.has_flags() or self.metrics.exists()):
            raise InputError(f"{self.root} holds no run; name the --base_dir of a `minigo loop`")

    def write_flags(self, flag_file: str) -> None:
        files.publish(self.flags, f"{_HEADER}{FORMAT_VERSION}\n{flag_file}".encode())

    def read_metrics(self) -> list[Metrics]:
        lines = self.metrics.read_bytes().splitlines() if self.metrics.exists() else []
        history = []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    history.append(json.loads(line))
                    int(history[-1]["generation"])
            except (ValueError, TypeError, KeyError):
                raise DamagedFileError(
                    f"{self.metrics}, line {number}, is damaged; delete it"
                ) from None
        return history

    def write_metrics(self, history: list[Metrics]) -> None:
        files.publish(self.metrics, "".join(f"{json.dumps(line)}\n" for line in history).encode())


def read_metrics(base_dir: str | os.PathLike[str]) -> list[Metrics]:
    """One line for each generation of a run, oldest first. The run may be going on."""
    run = RunDirectory(Path(base_dir).expanduser())
    run.require_run()
    return run.read_metrics()
