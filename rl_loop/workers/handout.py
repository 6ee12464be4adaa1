"""What the loop gives its workers: weights, and with them the settings that move during a run."""

import math
import time
from collections.abc import Callable

from minigo import files, model_file, resignation
from minigo.errors import InputError
from minigo.model_file import Model
from rl_loop import console
from rl_loop.config import LoopConfig
from rl_loop.evaluation import standings
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.workers.producer import PlayOrders

# Of weights, to all workers together. It is about what a gigabit link carries.
BYTES_A_SECOND = 100e6


class Handout:
    """Writes the file of weights that a run's workers follow. `receivers` counts those."""

    def __init__(
        self,
        run: RunDirectory,
        config: LoopConfig,
        state: LoopState,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.receivers: Callable[[], int] = lambda: config.workers
        self._clock = clock
        self._next_turn = -math.inf
        self._run = run
        self._config = config
        self._state = state
        self._resigns = config.search.resign_threshold > resignation.NEVER
        self.is_gated = bool(config.rating.gating_win_rate)  # Then workers get only the champion.

    def claim_turn(self) -> bool:
        """Whether new weights may go out now. If so, the caller must `give` them.

        The more workers fetch them, the longer the pause, so that the traffic stays the same.
        """
        is_due = self._clock() >= self._next_turn
        if is_due:
            self._next_turn = math.inf
        return is_due

    def give(self, model: Model) -> None:
        orders = PlayOrders(
            num_readouts=self._config.search.num_readouts,
            resign_threshold=self._resign_threshold() if self._resigns else None,
            board_sizes=str(self._config.mix),
        )
        data = model_file.dumps(orders.attached_to(model))
        files.publish(self._run.selfplay_weights, data)
        self._next_turn = self._clock() + self.receivers() * len(data) / BYTES_A_SECOND

    def give_best(self, history: list[Metrics]) -> None:
        """The gate's champion, or else the newest model."""
        if self.is_gated:
            try:
                return self.give(model_file.load(self._run.model(standings.champion(history))))
            except InputError as error:
                console.warn(f"the gate has lost its champion, so the newest model plays: {error}")
        self.give(model_file.load(self._run.models))

    def resignation_figures(self) -> Metrics:
        if not self._resigns:
            return {}
        threshold, bleakest = self._resign_threshold(), self._state.selfplay.bleakest
        figures: Metrics = {"resign_threshold": threshold, "played_out_games": len(bleakest)}
        if bleakest:
            figures["false_resign_share"] = resignation.false_share(bleakest, threshold)
        return figures

    def _resign_threshold(self) -> float:
        config, bleakest = self._config, self._state.selfplay.bleakest.copy()
        return resignation.calibrate(
            bleakest, config.search.resign_threshold, config.false_resign_pct
        )
