"""Plays the games of a match. They come in pairs that share a random opening and swap colours."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator
from minigo.game import BLACK, WHITE, Game
from minigo.go import board as go
from minigo.go import scoring
from minigo.go.openings import random_opening
from minigo.go.position import finished_game
from minigo.match import movers
from minigo.match.movers import RESIGN, Mover
from minigo.match.score import Score


class Fixture(NamedTuple):
    """One game to play."""

    number: int
    opening: tuple[int, ...]
    colour: int  # of the match's first entrant


def schedule(config: MatchConfig, rng: np.random.Generator) -> list[Fixture]:
    fixtures = []
    for number in range(config.num_evaluation_games):
        if number % 2 == 0:
            opening = random_opening(config.board_size, config.opening_moves, rng)
        fixtures.append(Fixture(number, opening, WHITE if number % 2 else BLACK))
    return fixtures


def rounds_of(fixtures: list[Fixture], at_once: int) -> list[list[Fixture]]:
    return [fixtures[start : start + at_once] for start in range(0, len(fixtures), at_once)]


@dataclasses.dataclass
class Referee:
    """Plays games between two movers, on the calling thread."""

    config: MatchConfig
    names: tuple[str, str]
    movers: tuple[Mover, Mover]
    should_stop: Callable[[], bool] = lambda: False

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
            for mover, colour in zip(self.movers, (colours, -colours), strict=True):
                turn = playing & (boards["to_play"] == colour)
                if not turn.any():
                    continue
                actions = mover.choose(boards, turn)
                for game in np.flatnonzero(turn):
                    resigned = int(colour[game]) if actions[game] == RESIGN else 0
                    if not resigned:
                        go.play(boards[game], actions[game])
                    if resigned or scoring.is_over(boards[game]):
                        playing[game] = False
                        black, white = self.names[:: colours[game]]
                        yield fixtures[game], finished_game(boards[game], black, white, resigned)


def play_match(
    first: Evaluator,
    second: Evaluator,
    config: MatchConfig | None = None,
    search: SearchConfig | None = None,
    *,
    seed: int | None = None,
    on_game: Callable[[Game], None] = lambda game: None,
) -> Score:
    """Plays two evaluators against each other with the same search, and returns the first's score.

    `on_game` gets each game as it ends. Its players are named "first" and "second".
    """
    config, search = config or MatchConfig(), search or SearchConfig()
    if config.num_evaluation_games < 1:
        raise InputError(f"a match needs at least one game, not {config.num_evaluation_games}")
    rng, size = np.random.default_rng(seed), config.board_size
    fixtures = schedule(config, rng)
    at_once = max(1, min(config.parallel_games, len(fixtures), movers.max_games(search, size)))
    ours, theirs = (
        movers.searching(evaluator, search, size, at_once, rng.spawn(1)[0])
        for evaluator in (first, second)
    )
    referee, results = Referee(config, names=("first", "second"), movers=(ours, theirs)), []
    for games in rounds_of(fixtures, at_once):
        for fixture, game in referee.play(games):
            results.append(game.winner * fixture.colour)
            on_game(game)
    return Score.counted(results)
