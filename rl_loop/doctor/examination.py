"""Runs all checks within a time limit. One that crashes or hangs its process fails by itself."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Any, Iterator, NamedTuple

from rl_loop.doctor import versions
from rl_loop.doctor.case import FAILED, SKIPPED, Case, Finding
from rl_loop.doctor.examiner import CHECKS, REFERENCE

# One check may take this share of the time that is left, so that the others get their turn.
_SHARE_OF_TIME_LEFT = 0.7
_LAST_LINES = 6  # of a process that has crashed
_NEEDED_BY_ALL = (REFERENCE, "device")


class Result(NamedTuple):
    """A finding, with its check and the time that it took."""

    name: str
    finding: Finding
    seconds: float


def examine(case: Case, seconds: float) -> Iterator[Result]:
    """Yields each result as it comes."""
    started = time.monotonic()
    deadline, done = started + seconds, {"versions": versions.check(case)}
    yield Result("versions", done["versions"], time.monotonic() - started)
    with _compiling_kernels():
        while names := _next_checks(done):
            for result in _in_one_process(case, names, done, deadline):
                done[result.name] = result.finding
                yield result
    failed = [name for name in _NEEDED_BY_ALL if done[name].status == FAILED]
    for name in (name for name in CHECKS if name not in done):
        yield Result(name, Finding(SKIPPED, f"It needs the {failed[0]}"), 0.0)


def _next_checks(done: dict[str, Finding]) -> list[str]:
    """Those for the next process. The reference has its own, which never opens the device."""
    if REFERENCE not in done:
        return [REFERENCE]
    left = [name for name in CHECKS if name not in done]
    if any(done[name].status == FAILED for name in _NEEDED_BY_ALL if name in done):
        return [name for name in left if name in _NEEDED_BY_ALL]
    return left


def _in_one_process(
    case: Case, names: list[str], done: dict[str, Finding], deadline: float
) -> Iterator[Result]:
    """Ends early if the process does, or if there is no device."""
    figures = {name: finding.figures for name, finding in done.items()}
    orders = json.dumps({"case": dataclasses.asdict(case), "checks": names, "figures": figures})
    with _started("from rl_loop.doctor.examiner import main; main()", orders) as child:
        for name in names:
            started = time.monotonic()
            share = 1.0 if name == list(CHECKS)[-1] else _SHARE_OF_TIME_LEFT
            finding, is_alive = child.next_finding(share * (deadline - started))
            yield Result(name, finding, time.monotonic() - started)
            if not is_alive or (name in _NEEDED_BY_ALL and finding.status == FAILED):
                return


class _Child:
    """A process of `examiner`, and what it says."""

    def __init__(self, process: subprocess.Popen[bytes], stderr: IO[bytes]) -> None:
        self._process = process
        self._stderr = stderr
        self._messages: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def next_finding(self, seconds: float) -> tuple[Finding, bool]:
        """The finding of the check that is running, and whether the process can go on."""
        deadline, so_far = time.monotonic() + seconds, None
        while True:
            try:
                message = self._messages.get(timeout=max(0.0, deadline - time.monotonic()))
            except queue.Empty:
                late = f"Time ran out after {max(0, seconds):.0f} s; --doctor_seconds gives more"
                if so_far is None:
                    return Finding(FAILED, late), False
                return dataclasses.replace(so_far, detail=f"{so_far.detail}\n{late}"), False
            if message is None:
                before = f"{so_far.detail}\n" if so_far else ""
                return Finding(FAILED, before + self._last_words()), False
            so_far, is_final = Finding(**message[0]), message[1]
            if is_final:
                return so_far, True

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines, contextlib.suppress(ValueError):  # A torn last line.
            for line in lines:
                self._messages.put(json.loads(line))
        self._messages.put(None)

    def _last_words(self) -> str:
        status = self._process.wait()
        time.sleep(0.3)  # What `runtime.hidden_stderr` held back is still on its way.
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").strip().splitlines()
        ending = signal.strsignal(-status) if status < 0 else f"status {status}"
        return "\n".join([f"Its process ended: {ending}", *(x[:300] for x in lines[-_LAST_LINES:])])


@contextlib.contextmanager
def _started(program: str, *arguments: str) -> Iterator[_Child]:
    """This very Python and code. It is killed when the block ends."""
    root = str(Path(__file__).absolute().parents[2])
    with tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            [sys.executable, "-c", f"import sys; sys.path[0] = {root!r}; {program}", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,  # Ctrl-C comes to us, and we end it.
        )
        try:
            yield _Child(process, stderr)
        finally:
            process.kill()
            process.wait()
            assert process.stdin
            process.stdin.close()


def _compiling_kernels() -> contextlib.AbstractContextManager[Any]:
    """On a new machine that takes a minute or more, which the first checks can share."""
    if sys.version_info < (3, 11):
        return contextlib.nullcontext()
    return _started("from minigo import warmup; warmup.compile_kernels(parts=warmup.PARTS)")
