"""Compiles kernels ahead of their first use, so that the wait is announced and uses two cores.

Each module in PARTS has a `warm_up` that uses its kernels once, and so loads or compiles them.
`python -m minigo.warmup PART...` compiles some parts.
"""

import contextlib
import fcntl
import importlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from minigo import files, jit, own_code

PARTS = {
    "inference": ("minigo.inference.cpu_evaluator",),
    "training": ("minigo.backprop.trunk",),
    "go": ("minigo.selfplay", "minigo.go.position", "minigo.record_frames"),
    "engine": ("minigo.play.advice",),
    "records": ("preprocessing.quick_pack",),
}
PLAYING = ("inference", "go")
ENGINE = (*PLAYING, "engine")
# Parts that share kernels share a lock: Numba's cache is not safe against two writers.
_LOCKS = {
    **dict.fromkeys(("inference", "training"), "network"),
    **dict.fromkeys(("go", "engine", "records"), "go"),
}


def _mark(part: str) -> Path:
    return jit.cache_dir() / f"{part}.compiled"


def _make_ready(part: str) -> None:
    """Only one process compiles a part. Others wait for it, and then load it."""
    with open(jit.cache_dir() / f"{_LOCKS[part]}.lock", "a") as lock:
        if not _mark(part).exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
        for module in PARTS[part]:
            importlib.import_module(module).warm_up()
        if not _mark(part).exists():
            files.publish(_mark(part), b"")


@contextlib.contextmanager
def _helper(parts: Sequence[str]) -> Iterator[None]:
    """Has another process compile during the block. If that fails, this one meets the cause too."""
    with subprocess.Popen(
        [*own_code.command(__name__), *parts],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=own_code.environment(),
    ) as process:
        try:
            yield
            process.wait()
        finally:
            process.kill()


def compile_kernels(
    announce: Callable[[str], None] = lambda message: None,
    *,
    parts: Sequence[str] = PLAYING,
    meanwhile: Callable[[], object] = lambda: None,
) -> None:
    """Makes the kernels of some `parts` ready in this process, compiling them if none has before.

    `meanwhile` is called only if there is a wait to fill.
    """
    missing, started = [part for part in parts if not _mark(part).exists()], time.monotonic()
    if missing:
        announce("Compiling the kernels for this machine. This happens once ...")
        with contextlib.ExitStack() as helpers:
            for lock in {_LOCKS[part] for part in missing}:
                helpers.enter_context(_helper([x for x in missing if _LOCKS[x] == lock]))
            meanwhile()
    for part in parts:
        _make_ready(part)
    if missing:
        announce(f"Compiled in {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        _make_ready(name)
