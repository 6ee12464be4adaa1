"""Where a run keeps its files. docs/formats.md describes them."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from minigo import files, model_file
from minigo.errors import DamagedFileError, InputError, NewerFormatError
from preprocessing import file_cursor
from rl_loop import console
from rl_loop.run import metrics_file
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
        self.events = root / "history.jsonl"
        self.log = root / "loop.log"
        self.set_aside = root / "set_aside"
        self.work_dir = root / "work_dir"
        self.last_flags = self.work_dir / "last_flags.txt"  # as the last start stored them
        self.rollback_intent = self.work_dir / "rollback.json"
        self.status = self.work_dir / "status.json"
        # What the workers play with: newer than any generation or, behind a gate, the best one.
        self.selfplay_weights = self.work_dir / f"selfplay{model_file.SUFFIX}"

    def model(self, generation: int) -> Path:
        return self.models / f"{generation:06d}{model_file.SUFFIX}"

    def snapshot(self, generation: int) -> Path:
        return self.work_dir / "generations" / f"{generation:06d}.json"

    def own_sgf_files(self, cursor: Mapping[str, int] | None = None) -> list[Path]:
        """Those that workers wrote, oldest first by their names and by the `cursor` of shards."""

        def age(path: Path) -> tuple[float, str]:
            seconds, writer, _ = path.name.split("-", 2)
            late = file_cursor.lateness(cursor or {}, writer) / 1000
            return int(seconds) + late if seconds.isdecimal() else 0, path.name

        return sorted(self.sgf.glob("*/[0-9]*-*-*.sgf"), key=age)

    def newest_generation(self) -> int | None:
        return max(model_file.numbered_models(self.models), default=None)

    def exclusive(self) -> contextlib.AbstractContextManager[None]:
        """Holds the run for this process."""
        files.require_writable_folder(self.root)
        return files.exclusive(
            self.work_dir,
            f"another loop is already running in {self.root}; stop it or pick another --base_dir",
        )

    def is_flag_file(self, path: Path) -> bool:
        """Whether a loop wrote it. Raises if that was of a version that we cannot read."""
        text = path.read_bytes() if path.exists() else b""
        header = re.search(f"{_HEADER}([0-9]{{1,9}})".encode(), text)
        if header and int(header[1]) > FORMAT_VERSION:
            raise NewerFormatError(
                f"{self.root} has format version {int(header[1])}; upgrade minigo"
            )
        return header is not None and any(x.lstrip().startswith(b"-") for x in text.splitlines())

    def has_flags(self) -> bool:
        """Whether a run has been started here. Raises if its flags cannot be used."""
        if self.is_flag_file(self.flags) or not self.flags.exists():
            return self.flags.exists()
        if self.is_flag_file(self.last_flags):
            raise DamagedFileError(f"{self.flags} is damaged; `minigo loop` restores it")
        if self._has_results():
            raise DamagedFileError(
                f"{self.flags} is damaged, and the run has no copy of it; move it away, and give "
                "`minigo loop` all the run's flags again"
            )
        raise InputError(
            f"{self.flags} was not written by `minigo loop`, which would replace it; "
            "rename it or pick another --base_dir"
        )

    def require_run(self) -> None:
        """Whoever only looks at a run can do without its flags."""
        if not (self.is_flag_file(self.flags) or self._has_results() or self.last_flags.exists()):
            raise InputError(f"{self.root} holds no run; name the --base_dir of a `minigo loop`")

    def write_flags(self, flag_file: str) -> None:
        for path in (self.flags, self.last_flags):
            files.publish(path, f"{_HEADER}{FORMAT_VERSION}\n{flag_file}".encode())

    def stored_number(self, flag: str) -> float:
        """A numeric flag's value as the loop stored it, or 0 if that cannot be read."""
        with contextlib.suppress(OSError, IndexError, ValueError):
            return float(re.findall(f"\n--{flag}=(.*)".encode(), self.flags.read_bytes())[-1])
        return 0.0

    def read_metrics(self, warn: Callable[[str], None] = console.warn) -> list[Metrics]:
        """The lines that are sound. Any damage is named."""
        data = self.metrics.read_bytes() if self.metrics.exists() else b""
        history, damage = metrics_file.parse(data)
        if damage:
            warn(self.describe_damage(damage))
        return history

    def describe_damage(self, damage: list[str]) -> str:
        """One line, for the phrases of `metrics_file.parse`."""
        more = f" (and {len(damage) - 1:,} more)" if len(damage) > 1 else ""
        return f"{self.metrics} is damaged: {damage[0]}{more}"

    def write_metrics(self, history: list[Metrics]) -> None:
        files.publish(self.metrics, "".join(f"{json.dumps(line)}\n" for line in history).encode())

    def append_metrics(self, line: Metrics) -> None:
        files.append_line(self.metrics, json.dumps(line).encode())

    def _has_results(self) -> bool:
        return self.metrics.exists() or self.model(0).exists()


def read_metrics(base_dir: str | os.PathLike[str]) -> list[Metrics]:
    """One line for each generation of a run, oldest first. The run may be going on."""
    run = RunDirectory(Path(base_dir).expanduser())
    run.require_run()
    return run.read_metrics()
