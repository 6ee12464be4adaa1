"""Keeps a board's batch norm statistics usable until its first batch comes.

A new board starts with another's statistics, and new channels start alike on all boards. Those
values are wrong within a hundred steps, and the first games on a large board take longer than
that. So whatever a board has in common with the one in training follows it, until its own turn.
"""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from dual_net import network
from dual_net.hooks import Hook

Variables = Mapping[str, Any]


class WaitingBoards(Hook):
    """Takes each board's variables. Call `begin_turn` before each `fit`."""

    def __init__(self, variables: Mapping[int, Variables]) -> None:
        super().__init__()
        self._statistics = {
            size: {name: variable for name, variable in own.items() if "/moving_" in name}
            for size, own in variables.items()
        }
        self._waiting = set(variables)
        self._leader: Variables = {}
        # For each waiting board and tensor, which of the values follow the leader's.
        self._following: dict[int, dict[str, np.ndarray]] = {}

    def begin_turn(self, board_size: int) -> None:
        self._waiting.discard(board_size)
        self._leader, self._following = self._statistics[board_size], {}
        for size in self._waiting:
            own, leaders = network.read(self._statistics[size]), network.read(self._leader)
            # Not exactly equal, since a blend of two equal values may be rounded.
            alike = {name: np.isclose(own[name], leaders[name], rtol=1e-6, atol=0) for name in own}
            if any(each.any() for each in alike.values()):
                self._following[size] = alike

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._following:
            return
        self.read_step()  # Under JAX this makes the weights readable.
        leaders = network.read(self._leader)
        for size, alike in self._following.items():
            own = network.read(self._statistics[size])
            values = {name: np.where(alike[name], leaders[name], own[name]) for name in own}
            network.assign(self._statistics[size], values)
