"""Compiles every kernel ahead of its first use, so that the wait can be announced."""

from collections.abc import Callable

from minigo import jit, selfplay
from minigo.go import position
from minigo.inference import cpu_evaluator
from minigo.play import advice

_PARTS = (cpu_evaluator.warm_up, selfplay.warm_up, position.warm_up, advice.warm_up)


def compile_kernels(announce: Callable[[str], None] = lambda message: None) -> None:
    """Makes all kernels ready in this process, compiling them if no process has before."""
    jit.make_ready(_PARTS, announce)
