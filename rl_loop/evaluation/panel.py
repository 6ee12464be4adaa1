"""Rates a run's generations on each board of its mix, with a `Judge` for each."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from rl_loop.config import LoopConfig
from rl_loop.evaluation.judge import Judge
from rl_loop.run import board_history
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers.pool import Pool


class Panel:
    """Judges like a `Judge`. The boards share the budget, and only the main one has any gate."""

    def __init__(
        self, run: RunDirectory, loop: LoopConfig, workers: Pool, rng: np.random.Generator
    ) -> None:
        sizes = [size for size in loop.mix.sizes if size != loop.network.board_size]
        self._main = Judge(run, loop, workers, rng)
        # On a board that it has yet to play, a young network may well get worse. That is no alarm.
        is_played = loop.network.board_size in loop.mix.sizes
        self._rates_main = is_played or loop.rating.gating_win_rate > 0
        self._others = {
            size: Judge(run, _on_board(loop, size, len(sizes) + 1), workers, rng) for size in sizes
        }
        self._histories: dict[int, list[Metrics]] = {size: [] for size in sizes}

    def judge(
        self, history: list[Metrics], line: Metrics, final: bool, should_stop: Callable[[], bool]
    ) -> Metrics | None:
        """Completes a new generation's line of metrics, or returns None if it was stopped."""
        boards, seconds = dict(line.get("boards", {})), 0.0
        for size, judge in self._others.items():
            earlier = self._history_on(size, history)
            (own,) = board_history.on_board([line], size, _seconds_spent(earlier))
            if (rated := judge.judge(earlier, own, final, should_stop)) is None:
                return None
            if rated["matches"]:
                boards[str(size)] = boards.get(str(size), {}) | board_history.rating_of(rated)
                seconds += rated["evaluation_seconds"] - _seconds_spent(earlier)
        if boards:
            line = {**line, "boards": boards}
        if not (final or self._rates_main):
            return self._main.pass_over(history, line, seconds_elsewhere=seconds)
        return self._main.judge(history, line, final, should_stop, seconds_elsewhere=seconds)

    def pass_over(self, history: list[Metrics], line: Metrics) -> Metrics:
        return self._main.pass_over(history, line)

    def _history_on(self, size: int, history: list[Metrics]) -> list[Metrics]:
        known = self._histories[size]
        known += board_history.on_board(history[len(known) :], size, _seconds_spent(known))
        return known


def _seconds_spent(history: list[Metrics]) -> float:
    return history[-1]["evaluation_seconds"] if history else 0.0


def _on_board(loop: LoopConfig, size: int, boards: int) -> LoopConfig:
    """Games take longer on a larger board than the main one, so its matches have fewer."""
    match = loop.rating.match
    pairs = math.ceil(match.num_evaluation_games / 2 * min(1, match.board_size / size))
    rating = dataclasses.replace(
        loop.rating,
        match=dataclasses.replace(match, board_size=size, num_evaluation_games=2 * pairs),
        eval_share=loop.rating.eval_share / boards,
        gating_win_rate=0.0,
        anchors=(),
    )
    return dataclasses.replace(loop, rating=rating)
