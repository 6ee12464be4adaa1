"""Compiles every kernel ahead of its first use, so that the wait can be announced."""

import fcntl
import time
from collections.abc import Callable

import numpy as np

from minigo import files, jit, model_file
from minigo.architecture import ARCHITECTURES, NetworkConfig
from minigo.config import SEARCHES, SearchConfig, SelfPlayConfig
from minigo.go.position import Position
from minigo.gtp import counting
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.search.analysis import Analysis
from minigo.selfplay import SelfPlay


def compile_kernels(announce: Callable[[str], None] = lambda message: None) -> None:
    """Makes all kernels ready in this process, compiling them if no process has before."""
    done = jit.cache_dir() / "complete"
    # Numba's cache is not safe against two writers, and compiling twice would be a waste.
    with open(jit.cache_dir() / "lock", "a") as lock:
        if not done.exists():
            announce("Compiling the Go kernels for this machine. This happens once ...")
            started = time.monotonic()
            fcntl.flock(lock, fcntl.LOCK_EX)
            _use_every_kernel()
            files.publish(done, b"")
            announce(f"Compiled in {time.monotonic() - started:.0f} s.")
            return
    _use_every_kernel()


def _use_every_kernel() -> None:
    for architecture, search in zip(ARCHITECTURES, SEARCHES, strict=True):
        network = NetworkConfig(architecture, board_size=5, trunk_layers=1, conv_width=1)
        evaluator = CpuEvaluator(model_file.untrained(network, seed=0))
        config = SearchConfig(num_readouts=1, search=search)
        games = SelfPlay(SelfPlayConfig(board_size=5), config, np.random.default_rng(0), 1)
        while not games.done:
            games.step(evaluator)
    position = Position(5)
    position.play(0)
    position.play(1, may_repeat=True)
    counting.count(position, evaluator)
    analysis = Analysis(evaluator, config, 5, 0, np.random.default_rng(0))
    analysis.start(position)
    analysis.root()
