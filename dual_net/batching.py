"""Groups a stream of NumPy batches into the runs that one call of `fit` or `evaluate` takes."""

from __future__ import annotations

import itertools
import math
from typing import Iterable, Iterator

import numpy as np

from dual_net.devices.plan import Plan
from preprocessing import schema
from preprocessing.schema import Examples

_STEPS_PER_RUN = 64  # Enough to hide the cost of a call; a run is held in memory.
# Enough to renew a board's batch norm statistics, and to hide the cost of changing boards.
_STEPS_ON_A_BOARD = 16


def steps_on_a_board(steps_per_call: int) -> int:
    """How many steps of one board size should follow each other, in whole calls to the device."""
    return steps_per_call * math.ceil(_STEPS_ON_A_BOARD / steps_per_call)


def split_steps(steps: int, plan: Plan) -> list[int]:
    """The remainder, and then whole device calls.

    The remainder goes first so that the second run has to read past few batches of a dataset.
    """
    remainder = steps % plan.steps_per_execution
    return [count for count in (remainder, steps - remainder) if count]


def first_steps(batches: Iterable[Examples], plan: Plan, steps: int | None) -> Iterator[Examples]:
    return itertools.islice(batches, None if steps is None else steps * plan.replicas)


def runs(batches: Iterable[Examples], plan: Plan) -> Iterator[list[Examples]]:
    """Runs of equal batches. Those that fill no step are dropped."""
    longest = plan.steps_per_execution * max(1, _STEPS_PER_RUN // plan.steps_per_execution)
    for _, alike in itertools.groupby(batches, lambda batch: batch.planes.shape):
        while held := list(itertools.islice(alike, longest * plan.replicas)):
            for count in split_steps(len(held) // plan.replicas, plan):
                yield held[: count * plan.replicas]
                del held[: count * plan.replicas]


def padded_runs(batches: Iterable[Examples], plan: Plan) -> Iterator[tuple[list[Examples], int]]:
    """Runs at the plan's batch size that hold every example, each with how many it holds.

    The last step is filled up with copies of its examples, which have no weight.
    """
    unsent = 0

    def padded() -> Iterator[Examples]:
        nonlocal unsent
        for step in schema.rebatch(batches, plan.effective_batch_size):
            unsent += len(step.value)
            missing = plan.effective_batch_size - len(step.value)
            copies = schema.select(step, np.arange(missing) % len(step.value))
            no_weights = dict.fromkeys(schema.WEIGHT_KEYS, np.zeros(missing, np.float32))
            yield from schema.rebatch([step, copies._replace(**no_weights)], plan.batch_size)

    for run in runs(padded(), plan):
        real = min(unsent, len(run) * plan.batch_size)
        unsent -= real
        yield run, real
