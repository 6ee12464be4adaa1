"""Thin forms of released names that the project itself no longer uses."""

from collections.abc import Sequence

from dual_net.config import DeviceConfig
from rl_loop.evaluation.evaluators import EvaluatorFactory, EvaluatorMaker


def evaluator_maker(gpus: Sequence[DeviceConfig]) -> EvaluatorMaker:
    """Models run on the first GPU, or else through the CPU kernel."""
    return EvaluatorFactory(gpus[0] if gpus else None)
