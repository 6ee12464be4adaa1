"""Rates a run's generations within a budget of compute, and keeps the gate if there is one.

All that it knows comes from the run's metrics, so it has no state of its own to lose. With anchors,
those get half of the budget.
"""

import dataclasses
import functools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from minigo import board_mix, model_file
from minigo.errors import DamagedFileError
from minigo.match.score import Score
from minigo.model_file import Model
from rl_loop import console
from rl_loop.config import LoopConfig
from rl_loop.evaluation import anchors, players, scale, standings
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.evaluation.matches import Pairing
from rl_loop.evaluation.matchmaker import Matchmaker
from rl_loop.evaluation.standings import Opponent
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.workers.pool import Pool

# Of the budget. The rest is saved for a run's last rating, which is the one that is quoted.
_SHARE_BEFORE_THE_END = 0.55
_MODELS_KEPT = 4  # enough for a generation and its opponents


class Judge:
    """Plays the matches of each new generation."""

    def __init__(
        self,
        run: RunDirectory,
        loop: LoopConfig,
        workers: Pool,
        rng: np.random.Generator,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._run = run
        self._workers = workers
        self._config = config = loop.rating
        self._where = f" on {board_mix.name(config.match.board_size)}" if loop.stage_mix else ""
        self._scale = scale.for_match(config.match)
        self._make_evaluator = EvaluatorFactory(
            loop.gpus[0] if loop.gpus else None,
            loop.custom,
            keras_backend=loop.device.keras_backend,
            precision=loop.device.precision,
            threads=loop.training.train_threads,
        )
        self._rng = rng
        self._own_clock = clock
        self._model = functools.lru_cache(_MODELS_KEPT)(self._load)
        self._damaged: set[int] = set()  # generations
        self._waited = 0.0  # for workers
        self._least_workers = max(1, loop.workers)
        self._counted = self._games_so_far = 0  # lines of the history, and their games
        self._share_before_the_end = _SHARE_BEFORE_THE_END if loop.minutes or loop.iterations else 1

    def judge(
        self,
        history: list[Metrics],
        line: Metrics,
        final: bool,
        should_stop: Callable[[], bool],
        seconds_elsewhere: float = 0.0,
    ) -> Metrics | None:
        """Completes a new generation's line of metrics, or returns None if it was stopped.

        `seconds_elsewhere` of the budget went into its matches on other boards.
        """
        started, config = self._clock(), self._config
        line = {**self.pass_over(history, line, seconds_elsewhere), "promoted": True}
        spent = line["evaluation_seconds"]
        if not (config.eval_share or config.gating_win_rate):
            return line
        matchmaker = Matchmaker(
            history,
            line,
            config,
            self._scale,
            has_model=self._has,
            cost=functools.cache(functools.partial(self._cost, line["generation"])),
        )
        spent_on_ratings = spent - anchors.seconds_spent(history)
        share = self._share_of_time * (1 if final else self._share_before_the_end)
        allowance = share * line["seconds"] - spent_on_ratings
        games_so_far = self._count_games(history)
        cost = matchmaker.fewest_games() * spent_on_ratings / max(1, games_so_far)
        if cost > allowance and games_so_far and not (final or config.gating_win_rate):
            return line

        if final:
            console.say(f"Rating the last generation{self._where} ...")
        if self._scale:
            line["scale"], line["rated_readouts"] = self._scale.name, config.search.num_readouts
            line["reference_matches"] = []
        if not self._hold_matches(matchmaker, line, final, started + allowance, should_stop):
            return None
        line |= matchmaker.ratings()
        if config.anchors:
            line |= self._play_anchors(history, line, final, should_stop)
        line["evaluation_seconds"] = round(spent + self._clock() - started, 2)
        return line

    def pass_over(
        self, history: list[Metrics], line: Metrics, seconds_elsewhere: float = 0.0
    ) -> Metrics:
        """Completes the line of a generation that plays no matches, and so passes no gate."""
        spent_before = history[-1]["evaluation_seconds"] if history else 0.0
        spent = round(spent_before + seconds_elsewhere, 2)
        is_promoted = not self._config.gating_win_rate
        line = {**line, "promoted": is_promoted, "matches": [], "evaluation_seconds": spent}
        if anchors.seconds_spent(history):
            line["anchor_seconds"] = anchors.seconds_spent(history)
        return line

    @property
    def _share_of_time(self) -> float:
        """The seconds of one worker that matches get for each second of the run."""
        workers = max(self._least_workers, len(self._workers.workers))
        return self._config.eval_share * workers / (2 if self._config.anchors else 1)

    def _clock(self) -> float:
        """It runs by the work that matches take: here, or on all workers added up."""
        return self._own_clock() - self._waited + self._workers.match_seconds

    def _count_games(self, history: list[Metrics]) -> int:
        self._games_so_far += sum(map(standings.games_for_rating, history[self._counted :]))
        self._counted = len(history)
        return self._games_so_far

    def _hold_matches(
        self,
        matchmaker: Matchmaker,
        line: Metrics,
        final: bool,
        deadline: float,
        should_stop: Callable[[], bool],
    ) -> bool:
        """The required ones, and as many more as fit. False if it was stopped too early to rate."""
        started, gate = self._clock(), self._config.gating_win_rate
        for opponent, games in matchmaker.required(final):
            score = self._play(line["generation"], opponent, games, should_stop)
            if score.games < games:
                return False
            if gate and not line["matches"]:
                line["promoted"] = score.points / score.games >= gate
            matchmaker.record(opponent, score)
        for opponent, games in matchmaker.optional(final):
            seconds_a_game = (self._clock() - started) / standings.games_for_rating(line)
            if self._clock() + games * seconds_a_game > deadline:
                break
            score = self._play(line["generation"], opponent, games, should_stop)
            if score.games < games:
                break
            matchmaker.record(opponent, score)
        return True

    def _cost(self, generation: int, opponent: Opponent) -> float:
        """Of a game. Earlier generations are taken to cost as much as this one."""
        ours = players.move_cost(self._model(generation), self._config.search)
        theirs = ours
        if isinstance(opponent, str):
            reference = scale.find_reference(opponent)
            theirs = players.move_cost(
                reference.load() if reference.model else None, reference.search
            )
        return players.game_cost(ours + theirs)

    def _file(self, generation: int) -> Path:
        return self._run.model(generation)

    def _load(self, generation: int) -> Model:
        return model_file.load(self._file(generation))

    def _has(self, generation: int) -> bool:
        """Users may delete old models. A damaged one costs its matches, and not the run."""
        if generation in self._damaged or not self._run.model(generation).exists():
            return False
        try:
            self._model(generation)
        except DamagedFileError as error:
            console.warn(f"{error}; it plays no more matches")
            self._damaged.add(generation)
        return generation not in self._damaged

    def _play(
        self, generation: int, opponent: Opponent, games: int, should_stop: Callable[[], bool]
    ) -> Score:
        pairing = Pairing(
            first=self._model(generation),
            second=self._model(opponent) if isinstance(opponent, int) else None,
            match=dataclasses.replace(self._config.match, num_evaluation_games=games),
            search=self._config.search,
            rng=self._rng,
            reference=opponent if isinstance(opponent, str) and opponent != scale.RANDOM else None,
            files=tuple(self._file(x) for x in (generation, opponent) if isinstance(x, int)),
        )
        started = self._own_clock()
        elsewhere = self._workers.play(pairing, should_stop)
        self._waited += self._own_clock() - started
        return elsewhere or pairing.play(self._make_evaluator, should_stop)

    def _play_anchors(
        self, history: list[Metrics], line: Metrics, final: bool, should_stop: Callable[[], bool]
    ) -> Metrics:
        started, spent, config = self._clock(), anchors.seconds_spent(history), self._config
        # They are played here, one game at a time, so more workers afford no more of them.
        seconds = min(self._share_of_time, config.eval_share) * line["seconds"] - spent
        matches = []
        if pairs := max(final, anchors.pairs_affordable(history, seconds, config)):
            model = self._model(line["generation"])
            name = f"generation {line['generation']}"
            ours = players.loaded_entrant(model, name, config.search, self._make_evaluator)
            matches = anchors.play(
                ours, pairs, config, self._make_evaluator, self._rng, should_stop
            )
        spent += self._clock() - started
        return {"anchor_matches": matches, "anchor_seconds": round(spent, 2)}
