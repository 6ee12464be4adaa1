"""Holds a match between any two entrants, on several threads."""

import concurrent.futures
import contextlib
import math
import threading
from collections.abc import Callable

import numpy as np

from minigo.config import MatchConfig
from minigo.game import Game
from minigo.match.movers import Mover
from minigo.match.referee import Fixture, Referee, rounds_of, schedule
from minigo.match.score import Score
from rl_loop.evaluation.players import Entrant


def run_match(
    first: Entrant,
    second: Entrant,
    config: MatchConfig,
    rng: np.random.Generator,
    *,
    threads: int = 1,
    on_game: Callable[[Fixture, Game], None] = lambda fixture, game: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Score:
    """The first entrant's score. It counts only finished games if `should_stop` cuts it short."""
    fixtures, size = schedule(config, rng), config.board_size
    threads = min(threads, len(fixtures))
    at_once = min(
        config.parallel_games,
        math.ceil(len(fixtures) / threads),
        *(math.ceil(entrant.max_games(size) / threads) for entrant in (first, second)),
    )
    rounds = rounds_of(fixtures, at_once)
    results: list[int] = []
    abandoned, lock = threading.Event(), threading.Lock()

    def play_rounds(referee: Referee, own_rounds: list[list[Fixture]]) -> None:
        for games in own_rounds:
            for fixture, game in referee.play(games):
                with lock:
                    results.append(game.winner * fixture.colour)
                    on_game(fixture, game)

    # Players close before the threads are joined, which frees a thread that waits for an engine.
    with concurrent.futures.ThreadPoolExecutor(threads) as pool, contextlib.ExitStack() as stack:

        def seat(entrant: Entrant) -> Mover:
            player = entrant.start(size, at_once, rng.spawn(1)[0])
            return stack.enter_context(contextlib.closing(player))

        referees = [
            Referee(
                config,
                names=(first.name, second.name),
                movers=(seat(first), seat(second)),
                should_stop=lambda: abandoned.is_set() or should_stop(),
            )
            for _ in range(threads)
        ]
        stack.callback(abandoned.set)
        jobs = [pool.submit(play_rounds, referees[i], rounds[i::threads]) for i in range(threads)]
        for job in concurrent.futures.as_completed(jobs):
            job.result()
    return Score.counted(results)
