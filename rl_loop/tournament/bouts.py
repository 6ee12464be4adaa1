"""A bout: a few games between two contestants, which one worker plays side by side."""

import dataclasses
import functools
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dual_net.config import DeviceConfig
from dual_net.custom_file import CustomFile
from minigo.config import MatchConfig
from minigo.game import Game
from minigo.match.score import Score
from rl_loop.evaluation import arena
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.evaluation.players import Entrant
from rl_loop.tournament.contestants import Contestant

_GAMES_WITH_A_PROGRAM = 4  # They are played one after another, and take seconds each.
_ENTRANTS_KEPT = 32


class Bout(NamedTuple):
    """The games to play. `match` says how many."""

    first: Contestant
    second: Contestant
    match: MatchConfig
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        first: Contestant,
        second: Contestant,
        games: int,
        match: MatchConfig,
        rng: np.random.Generator,
    ) -> "Bout":
        """With random numbers of its own, which are spawned from `rng`."""
        sized = dataclasses.replace(match, num_evaluation_games=games)
        return cls(first, second, sized, rng.spawn(1)[0])


class Outcome(NamedTuple):
    """A bout's games, in the order of its schedule, and the first contestant's score."""

    score: Score
    games: list[Game]


def full_size(first: Contestant, second: Contestant, match: MatchConfig) -> int:
    """The games in a bout that is worth its start-up and still soon over, in whole pairs."""
    if first.is_program or second.is_program:
        return _GAMES_WITH_A_PROGRAM
    return max(2, match.parallel_games // 2 * 2)


def split(
    first: Contestant, second: Contestant, games: int, match: MatchConfig, workers: int = 1
) -> list[int]:
    """The sizes of the bouts that make up so many games. They are smaller if workers would idle."""
    size = min(full_size(first, second, match), 2 * max(1, math.ceil(games / workers / 2)))
    return [min(size, games - start) for start in range(0, games, size)]


@dataclasses.dataclass(frozen=True)
class Equipment:
    """How a worker runs models and programs."""

    gpu: DeviceConfig | None = None
    custom: CustomFile | None = None
    keras_backend: str = DeviceConfig.keras_backend
    precision: str = DeviceConfig.precision
    gtp_timeout: float = 60.0

    def evaluator_factory(
        self, announce: Callable[[str], None] = lambda message: None
    ) -> EvaluatorFactory:
        return EvaluatorFactory(
            self.gpu,
            self.custom,
            keras_backend=self.keras_backend,
            precision=self.precision,
            announce=announce,
        )


class Umpire:
    """Plays bouts in this process, on any number of threads, and keeps recent evaluators."""

    def __init__(self, equipment: Equipment) -> None:
        self._equipment = equipment
        self._factories = {equipment.custom: equipment.evaluator_factory()}
        self._entrants: dict[str, Entrant] = {}  # by key, the least recently used first
        self._lock = threading.Lock()

    def play(self, bout: Bout, should_stop: Callable[[], bool] = lambda: False) -> Outcome:
        games: dict[int, Game] = {}
        score = arena.run_match(
            self._entrant(bout.first),
            self._entrant(bout.second),
            bout.match,
            bout.rng,
            on_game=lambda fixture, game: games.update({fixture.number: game}),
            should_stop=should_stop,
        )
        return Outcome(score, [games[number] for number in sorted(games)])

    def _entrant(self, contestant: Contestant) -> Entrant:
        with self._lock:
            entrant = self._entrants.pop(contestant.key, None)
            if entrant is None:
                make_evaluator = self._factory(contestant.custom or self._equipment.custom)
                entrant = contestant.entrant(make_evaluator, self._equipment.gtp_timeout)
            self._entrants[contestant.key] = entrant
            if len(self._entrants) > _ENTRANTS_KEPT:
                del self._entrants[next(iter(self._entrants))]
        return entrant._replace(name=contestant.name)

    def _factory(self, custom: CustomFile | None) -> EvaluatorFactory:
        if custom not in self._factories:
            equipment = dataclasses.replace(self._equipment, custom=custom)
            self._factories[custom] = equipment.evaluator_factory()
        return self._factories[custom]


@functools.cache
def shared_umpire(equipment: Equipment) -> Umpire:
    """The one umpire of a worker process."""
    return Umpire(equipment)
