"""Runs a tiny loop for many generations, and shows whether its use of resources stays flat.

    python -m tests.soak GENERATIONS [more flags of `minigo loop`]

It is a benchmark, so pytest does not collect it.
"""

import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from rl_loop.run.run_directory import RunDirectory
from tests.helpers import MINIGO

PARTS = 6


def megabytes(folder):
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


def watch(loop, run):
    """Yields the generation, memory, open files and disk use, over the whole process tree."""
    while loop.poll() is None:
        with contextlib.suppress(psutil.Error):
            tree = [psutil.Process(loop.pid), *psutil.Process(loop.pid).children(recursive=True)]
            memory = sum(process.memory_info().rss for process in tree) / 2**20
            files = sum(process.num_fds() for process in tree)
            disk = megabytes(run.root) - megabytes(run.models)
            yield run.newest_generation() or 0, memory, files, disk
        time.sleep(2)


def main(generations, flags):
    with tempfile.TemporaryDirectory() as folder:
        run = RunDirectory(Path(folder))
        own = [f"--base_dir={folder}", "--preset=tiny", f"--iterations={generations}"]
        with subprocess.Popen([*MINIGO, "loop", *own, *flags], stdout=subprocess.DEVNULL) as loop:
            samples = np.array(list(watch(loop, run)))
        if loop.returncode:
            sys.exit(loop.returncode)
        seconds = np.diff([0] + [line["seconds"] for line in run.read_metrics()])
    print("generations  memory MB  open files  disk MB without models  seconds a generation")
    for start, end in itertools.pairwise(np.linspace(0, generations, PARTS + 1).astype(int)):
        part = samples[(start < samples[:, 0]) & (samples[:, 0] <= end)]
        _, memory, files, disk = np.median(part, axis=0)
        pace = np.median(seconds[start:end])
        print(f"{start + 1:4} to {end:3}{memory:11.0f}{files:12.0f}{disk:24.1f}{pace:22.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
