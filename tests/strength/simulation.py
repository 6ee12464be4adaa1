"""Players of known strength, whose games are drawn and not played."""

import dataclasses
import types
from concurrent.futures import Future

import numpy as np

from minigo import model_file
from minigo.config import MatchConfig, SearchConfig
from minigo.match.score import Score
from rl_loop.config import RatingConfig
from rl_loop.evaluation import scale
from rl_loop.evaluation.judge import Judge
from rl_loop.tournament.bouts import Outcome
from rl_loop.tournament.contestants import Contestant
from rl_loop.tournament.ledger import Ledger
from rl_loop.tournament.tournament import Tournament
from rl_loop.tournament.venues import Venue
from tests.helpers import TINY

SCALE = scale.packaged()["9x9"]
KNOWN = SCALE.ratings_with_landmarks
UNTRAINED = model_file.untrained(TINY, 0)


def drawn_score(rng, lead, games):
    wins = int(rng.binomial(games, 1 / (1 + 10 ** (-lead / 400))))
    return Score(wins, games - wins, 0)


def drawing_venue(strengths, rng, workers=2):
    def submit(bout):
        first, second = ((KNOWN | strengths)[player.name] for player in bout[:2])
        future = Future()
        score = drawn_score(rng, first - second, bout.match.num_evaluation_games)
        future.set_result(Outcome(score, []))
        return future

    return Venue(workers, submit)


def tournament_of(names, on_scale=True, folder=None):
    players = [Contestant(name, name, UNTRAINED, SearchConfig()) for name in names]
    ledger = Ledger(MatchConfig(), folder)
    return Tournament(players, MatchConfig(), SCALE if on_scale else None, ledger), players


class SimulatedRun:
    """The real judge of a run whose generations have the strength `of_generation(number)`."""

    def __init__(self, of_generation, rng, *, board_size=9, seconds_a_game=0.07, **config):
        self.history = []
        self._strength, self._rng, self._seconds_a_game = of_generation, rng, seconds_a_game
        self.match_seconds, self.workers = 0.0, []
        self._known = (scale.for_match(MatchConfig(board_size)) or SCALE).ratings
        rating = RatingConfig(MatchConfig(board_size), SearchConfig(), 0.05, 0)
        loop = types.SimpleNamespace(
            rating=dataclasses.replace(rating, **config),
            gpus=[],
            custom=None,
            device=types.SimpleNamespace(keras_backend="tensorflow", precision="auto"),
            training=types.SimpleNamespace(train_threads=1),
            workers=2,
            minutes=10,
            stage_mix=None,
        )
        self._judge = Judge(None, loop, self, rng, clock=lambda: 0.0)
        self._judge._has = lambda generation: True
        self._judge._file = str
        self._judge._model = lambda generation: dataclasses.replace(UNTRAINED, step=generation)

    def play(self, pairing, should_stop):
        """As the pool of workers."""
        theirs = self._known[pairing.reference or "random"]
        if pairing.second:
            theirs = self._strength(pairing.second.step)
        games = pairing.match.num_evaluation_games
        self.match_seconds += games * self._seconds_a_game
        return drawn_score(self._rng, self._strength(pairing.first.step) - theirs, games)

    def grow_to(self, last, seconds_each=43.0, ends=True):
        for number in range(len(self.history) + 1, last + 1):
            line = {"generation": number, "seconds": number * seconds_each, "step": number}
            is_final = ends and number == last
            self.history.append(self._judge.judge(self.history, line, is_final, lambda: False))
        return self.history


def learning(generation, top=2000, each_doubling=140):
    """About like a default run, which reaches `top` with generation 14."""
    if generation == 0:
        return KNOWN["random"] + 200
    return top + each_doubling * np.log2(generation / 14) - 900 / generation**2
