"""Plays matches. Games come in pairs that share a random opening and swap colours."""

import concurrent.futures
import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from minigo.game import BLACK, WHITE, Game
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.position import Position, finished_game
from rl_loop.config import MatchConfig
from rl_loop.players import RESIGN, Entrant, Player
from rl_loop.ratings import Score


class Fixture(NamedTuple):
    """One game to play."""

    number: int
    opening: tuple[int, ...]
    colour: int  # of the match's first entrant


def schedule(config: MatchConfig, rng: np.random.Generator) -> list[Fixture]:
    """Openings keep off the edge, where a random stone would be a lost move."""
    size = config.board_size
    margin = 2 if size >= 9 else 1
    inner = np.arange(size * size).reshape(size, size)[margin:-margin, margin:-margin].ravel()
    fixtures = []
    for number in range(config.num_evaluation_games):
        if number % 2 == 0:
            position, opening = Position(size), []
            for _ in range(config.opening_moves):
                opening.append(int(rng.choice(inner[position.legal_moves()[inner] > 0])))
                position.play(opening[-1])
        fixtures.append(Fixture(number, tuple(opening), WHITE if number % 2 else BLACK))
    return fixtures


@dataclasses.dataclass
class _Table:
    """Two players, and the games between them that one thread plays."""

    config: MatchConfig
    names: tuple[str, str]
    players: tuple[Player, Player]
    should_stop: Callable[[], bool]

    def play(self, fixtures: list[Fixture]) -> Iterator[tuple[Fixture, Game]]:
        """Plays the games side by side, and yields each as it ends."""
        config = self.config
        boards = go.new_boards(
            len(fixtures), config.board_size, config.komi, config.max_game_length
        )
        for board, fixture in zip(boards, fixtures, strict=True):
            for action in fixture.opening:
                go.play(board, action)
        colours = np.array([fixture.colour for fixture in fixtures])
        playing = np.ones(len(fixtures), bool)
        while playing.any() and not self.should_stop():
            for player, colour in zip(self.players, (colours, -colours), strict=True):
                turn = playing & (boards["to_play"] == colour)
                if not turn.any():
                    continue
                actions = player.choose(boards, turn)
                for game in np.flatnonzero(turn):
                    resigned = int(colour[game]) if actions[game] == RESIGN else 0
                    if not resigned:
                        go.play(boards[game], actions[game])
                    if resigned or scoring.is_over(boards[game]):
                        playing[game] = False
                        black, white = self.names[:: colours[game]]
                        yield fixtures[game], finished_game(boards[game], black, white, resigned)


def play_match(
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
    rounds = [fixtures[start : start + at_once] for start in range(0, len(fixtures), at_once)]
    results: list[int] = []
    abandoned, lock = threading.Event(), threading.Lock()

    def play_rounds(table: _Table, own_rounds: list[list[Fixture]]) -> None:
        for games in own_rounds:
            for fixture, game in table.play(games):
                with lock:
                    results.append(game.winner * fixture.colour)
                    on_game(fixture, game)

    # Players close before the threads are joined, which frees a thread that waits for an engine.
    with concurrent.futures.ThreadPoolExecutor(threads) as pool, contextlib.ExitStack() as stack:

        def seat(entrant: Entrant) -> Player:
            player = entrant.start(size, at_once, rng.spawn(1)[0])
            return stack.enter_context(contextlib.closing(player))

        tables = [
            _Table(
                config,
                (first.name, second.name),
                (seat(first), seat(second)),
                lambda: abandoned.is_set() or should_stop(),
            )
            for _ in range(threads)
        ]
        stack.callback(abandoned.set)
        jobs = [pool.submit(play_rounds, tables[i], rounds[i::threads]) for i in range(threads)]
        for job in concurrent.futures.as_completed(jobs):
            job.result()
    return Score(wins=results.count(1), losses=results.count(-1), draws=results.count(0))
