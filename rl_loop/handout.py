"""What the loop gives its workers: weights, and with them the settings that move during a run."""

import dataclasses

from minigo import model_file, resignation
from minigo.model_file import Model
from rl_loop import ladder
from rl_loop.config import LoopConfig
from rl_loop.run_directory import Metrics, RunDirectory
from rl_loop.state import LoopState
from rl_loop.workers.producer import READOUTS_KEY


class Handout:
    def __init__(self, run: RunDirectory, config: LoopConfig, state: LoopState) -> None:
        self._run = run
        self._config = config
        self._state = state
        self._resigns = config.search.resign_threshold > resignation.NEVER

    def give(self, model: Model) -> None:
        metadata = {READOUTS_KEY: str(self._config.search.num_readouts)}
        if self._resigns:
            metadata[resignation.METADATA_KEY] = str(self._resign_threshold())
        model = dataclasses.replace(model, extra_metadata=metadata)
        model_file.save(model, self._run.selfplay_weights)

    def give_best(self, history: list[Metrics]) -> None:
        """The gate's champion, or else the newest model."""
        run, gated = self._run, self._config.rating.gating_win_rate
        self.give(model_file.load(run.model(ladder.champion(history)) if gated else run.models))

    def resignation_figures(self) -> Metrics:
        if not self._resigns:
            return {}
        threshold, bleakest = self._resign_threshold(), self._state.selfplay.bleakest
        figures = {"resign_threshold": threshold, "played_out_games": len(bleakest)}
        if bleakest:
            figures["false_resign_share"] = resignation.false_share(bleakest, threshold)
        return figures

    def _resign_threshold(self) -> float:
        config, bleakest = self._config, self._state.selfplay.bleakest
        return resignation.calibrate(
            bleakest, config.search.resign_threshold, config.false_resign_pct
        )
