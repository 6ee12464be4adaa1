"""Rates a run's generations within a budget of compute, and keeps the gate if there is one.

All that it knows comes from the run's metrics, so it has no state of its own to lose.
"""

import dataclasses
import math
import time
from collections.abc import Callable

import numpy as np

from minigo import model_file
from minigo.errors import DamagedFileError
from minigo.match.score import Score
from rl_loop import console
from rl_loop.config import LoopConfig
from rl_loop.evaluation import anchors, players
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.evaluation.matches import Pairing
from rl_loop.evaluation.standings import RANDOM, Opponent, champion, rated, rating_of_newest
from rl_loop.run import metrics
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers.pool import Pool


class Judge:
    """Plays the matches of each new generation."""

    def __init__(
        self, run: RunDirectory, loop: LoopConfig, workers: Pool, rng: np.random.Generator
    ) -> None:
        self._run = run
        self._workers = workers
        self._config = config = loop.rating
        self._make_evaluator = EvaluatorFactory(
            loop.gpus[0] if loop.gpus else None,
            loop.custom,
            keras_backend=loop.device.keras_backend,
            precision=loop.device.precision,
            threads=loop.training.train_threads,
        )
        self._rng = rng
        self._damaged: set[int] = set()  # generations
        # Matches take one core, and the trainer waits for them. Counting at most two cores keeps
        # that wait to twice the share on any machine.
        self._share_of_time = config.eval_share * min(2, max(1, loop.workers))
        self._share_of_time /= 2 if config.anchors else 1  # Anchors get as much again.

    def judge(
        self, history: list[Metrics], line: Metrics, final: bool, should_stop: Callable[[], bool]
    ) -> Metrics | None:
        """Completes a new generation's line of metrics, or returns None if it was stopped."""
        spent = history[-1]["evaluation_seconds"] if history else 0.0
        line = {**line, "promoted": True, "matches": [], "evaluation_seconds": spent}
        if anchors.seconds_spent(history):
            line["anchor_seconds"] = anchors.seconds_spent(history)
        if not self._is_due(history, line, final):
            return line
        started = time.monotonic()
        for opponent, games in self._opponents(history, line["generation"]).items():
            score = self._play(line["generation"], opponent, games, should_stop)
            if score.games < games:
                return None
            line["matches"].append(metrics.match_result(opponent, score))
        if self._config.gating_win_rate:
            score = Score.of(line["matches"][0])
            line["promoted"] = score.points / score.games >= self._config.gating_win_rate
        line |= metrics.named(rating_of_newest([*history, line])._asdict())
        if self._config.anchors:
            line |= self._play_anchors(history, line, final, should_stop)
        line["evaluation_seconds"] = round(spent + time.monotonic() - started, 2)
        return line

    def _is_due(self, history: list[Metrics], line: Metrics, final: bool) -> bool:
        if self._config.gating_win_rate:
            return True
        if not self._config.eval_share:
            return False
        spent = line["evaluation_seconds"] - anchors.seconds_spent(history)
        next_cost = spent / max(1, len(rated(history)))
        return final or spent + next_cost <= self._share_of_time * line["seconds"]

    def _opponents(self, history: list[Metrics], generation: int) -> dict[Opponent, int]:
        """The games to play against each. The first opponent is the one that a gate asks about."""
        lines = rated(history)
        earlier = [0, *(line["generation"] for line in lines)]
        games = self._config.match.num_evaluation_games
        main = champion(history) if self._config.gating_win_rate else earlier[-1]
        # Neighbours differ by less than a match can show, and a chain of such matches drifts.
        older = next(each for each in reversed(earlier) if each <= generation / 2)
        opponents: dict[Opponent, int] = {each: games for each in (main, older) if self._has(each)}
        # Once `random` is swept, more games against it say nothing. One pair would show a collapse.
        swept = bool(lines) and Score.of(lines[-1]["matches"][-1]).losses == 0
        opponents[RANDOM] = 2 if swept else 2 * math.ceil(games / 4)
        return opponents

    def _has(self, generation: int) -> bool:
        """Users may delete old models. A damaged one costs its matches, and not the run."""
        if generation in self._damaged or not self._run.model(generation).exists():
            return False
        try:
            model_file.load(self._run.model(generation))
        except DamagedFileError as error:
            console.warn(f"{error}; it plays no more matches")
            self._damaged.add(generation)
        return generation not in self._damaged

    def _play(
        self, generation: int, opponent: Opponent, games: int, should_stop: Callable[[], bool]
    ) -> Score:
        first = model_file.load(self._run.model(generation))
        second = model_file.load(self._run.model(opponent)) if isinstance(opponent, int) else None
        match = dataclasses.replace(self._config.match, num_evaluation_games=games)
        pairing = Pairing(first, second, match, self._config.search, self._rng)
        elsewhere = self._workers.play(pairing, should_stop)
        return elsewhere or pairing.play(self._make_evaluator, should_stop)

    def _play_anchors(
        self, history: list[Metrics], line: Metrics, final: bool, should_stop: Callable[[], bool]
    ) -> Metrics:
        started, spent, config = time.monotonic(), anchors.seconds_spent(history), self._config
        seconds = self._share_of_time * line["seconds"] - spent
        matches = []
        if pairs := max(final, anchors.pairs_affordable(history, seconds, config)):
            model = model_file.load(self._run.model(line["generation"]))
            name = f"generation {line['generation']}"
            ours = players.loaded_entrant(model, name, config.search, self._make_evaluator)
            matches = anchors.play(
                ours, pairs, config, self._make_evaluator, self._rng, should_stop
            )
        spent += time.monotonic() - started
        return {"anchor_matches": matches, "anchor_seconds": round(spent, 2)}
