"""Runs an experiment's trials, each as `minigo` commands in processes of their own."""

import dataclasses
import json
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from minigo import files, own_code
from minigo.errors import DamagedFileError, InputError, MinigoError
from rl_loop import console
from rl_loop.config import available_cores
from rl_loop.run import checked
from rl_loop.run.checked import Amount, Figure

_POLL_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class Record:
    """What a trial has done so far."""

    is_finished: bool = False
    cpu_seconds: Amount = 0.0
    figures: dict[str, Figure] = dataclasses.field(default_factory=dict)  # from `--json`


class Trial(NamedTuple):
    """One seed of one variant. Its commands must be safe to repeat."""

    title: str
    folder: Path
    commands: list[list[str]]  # each without `minigo`
    model: Path  # what they make: a model file or a run
    minutes: float = 0.0  # the age at which a loop has finished, and was not merely stopped
    prepare: Callable[[], object] = lambda: None

    def record(self) -> Record:
        path = self.folder / "trial.json"
        try:
            return checked.loads(path.read_bytes(), Record) if path.exists() else Record()
        except ValueError as error:
            raise DamagedFileError(f"{path} is damaged ({error}); delete it") from None

    def save(self, record: Record) -> None:
        files.publish(self.folder / "trial.json", json.dumps(dataclasses.asdict(record)).encode())


class _Ending(NamedTuple):
    """How a command ended."""

    status: int
    cpu_seconds: float  # its workers' included
    last_output: str
    last_error: str


def core_sets(cores_per_trial: int | None) -> list[list[int] | None]:
    """One for each trial that runs at a time. None is all cores."""
    if cores_per_trial is None:
        return [None]
    if cores_per_trial > available_cores() or not hasattr(os, "sched_getaffinity"):
        raise InputError(f"this machine cannot set aside --cores_per_trial={cores_per_trial}")
    cores = sorted(os.sched_getaffinity(0))[: available_cores()]
    starts = range(0, len(cores) - cores_per_trial + 1, cores_per_trial)
    return [cores[start : start + cores_per_trial] for start in starts]


def run_all(
    trials: Sequence[Trial], cores: Sequence[list[int] | None], should_stop: Callable[[], bool]
) -> None:
    """Finishes the trials in order, on each set of cores. A stop raises KeyboardInterrupt."""
    free: queue.SimpleQueue[list[int] | None] = queue.SimpleQueue()
    for each in cores:
        free.put(each)
    has_failed = threading.Event()

    def must_end() -> bool:
        return should_stop() or has_failed.is_set()

    def run_one(number: int, trial: Trial) -> None:
        own_cores = free.get()
        try:
            if not (must_end() or trial.record().is_finished):
                console.say(f"Trial {number} of {len(trials)}: {trial.title}")
                _run(trial, own_cores, must_end)
        except BaseException:
            has_failed.set()
            raise
        finally:
            free.put(own_cores)

    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(run_one, range(1, len(trials) + 1), trials))
    if not all(trial.record().is_finished for trial in trials):
        raise KeyboardInterrupt


def _run(trial: Trial, cores: list[int] | None, should_stop: Callable[[], bool]) -> None:
    trial.prepare()
    # The loop of a `compare` that was killed plays on to its end.
    while files.is_held(trial.model / "work_dir") and not should_stop():
        time.sleep(_POLL_SECONDS)
    record = trial.record()
    for command in trial.commands:
        ending = _call(command, cores, should_stop)
        record = dataclasses.replace(record, cpu_seconds=record.cpu_seconds + ending.cpu_seconds)
        trial.save(record)
        if should_stop():
            return
        if ending.status:
            cause = ending.last_error.removeprefix("minigo: ") or f"status {ending.status}"
            raise (InputError if ending.status == 2 else MinigoError)(f"{trial.title}: {cause}")
        record = dataclasses.replace(record, figures=record.figures | _numbers(ending.last_output))
    is_finished = record.figures.get("seconds", 0) >= 60 * trial.minutes - 1
    trial.save(dataclasses.replace(record, is_finished=is_finished))


def _numbers(result: str) -> dict[str, float]:
    fields: dict[str, Any] = json.loads(result[result.index("{") :])
    return {key: value for key, value in fields.items() if type(value) in (int, float)}


def _call(command: list[str], cores: list[int] | None, should_stop: Callable[[], bool]) -> _Ending:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [*own_code.command("rl_loop"), *command, "--json"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env=own_code.environment(),
        )
        if cores:
            os.sched_setaffinity(process.pid, cores)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            if should_stop():
                process.terminate()
                ended = os.wait4(process.pid, 0)
                break
            time.sleep(_POLL_SECONDS)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        seconds = usage.ru_utime + usage.ru_stime
        return _Ending(process.returncode, seconds, _last_line(output), _last_line(errors))


def _last_line(file: Any) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").strip().rpartition("\n")[2]
