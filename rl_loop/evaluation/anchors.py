"""Outside opponents, which tie a run's ratings to something that never changes."""

import dataclasses
import os
from collections.abc import Callable, Sequence

import numpy as np

from minigo import model_file
from minigo.errors import InputError
from minigo.evaluator import UniformEvaluator
from minigo.match.score import Rating, Score
from rl_loop import console
from rl_loop.config import RatingConfig
from rl_loop.evaluation import arena, players, ratings
from rl_loop.evaluation.evaluators import EvaluatorMaker
from rl_loop.evaluation.standings import anchor_results as results
from rl_loop.run import metrics
from rl_loop.run.metrics import MatchResult, Metrics

_GENERATIONS_IN_A_LEVEL = 200


def settled(
    names: Sequence[str], config: RatingConfig, has_custom: bool = False
) -> tuple[str, ...]:
    """Tries each opponent, and pins a model to one file, which a run directory is not."""
    found = []
    for name in names:
        # A model needs no real evaluator here: it makes no move, and the device is not open yet.
        entrant = players.parse_entrant(
            name, config.search, config.gtp_timeout, lambda model: UniformEvaluator()
        )
        if entrant.network and entrant.network.custom_trunk and not has_custom:
            raise model_file.custom_trunk_needed(entrant.name)
        entrant.start(config.match.board_size, 1, np.random.default_rng()).close()
        is_file = entrant.network and os.path.isfile(entrant.name)
        found.append(os.path.abspath(entrant.name) if is_file else entrant.name)
    return tuple(dict.fromkeys(found))


def pairs_affordable(history: list[Metrics], seconds: float, config: RatingConfig) -> int:
    """Pairs of games against each anchor that fit into `seconds`. The first shows their cost."""
    played = sum(Score.of(match).games for line in history for match in matches_of(line))
    spent = seconds_spent(history)
    if not (played and spent):
        return int(seconds > 0)
    fitting = int(seconds / (2 * len(config.anchors) * spent / played))
    return max(0, min(fitting, (config.match.num_evaluation_games + 1) // 2))


def play(
    ours: players.Entrant,
    pairs: int,
    config: RatingConfig,
    make_evaluator: EvaluatorMaker,
    rng: np.random.Generator,
    should_stop: Callable[[], bool],
) -> list[MatchResult]:
    """The whole matches against each anchor. An engine that fails costs its match, not the run."""
    match, matches = dataclasses.replace(config.match, num_evaluation_games=2 * pairs), []
    for name in config.anchors:
        try:
            theirs = players.parse_entrant(name, config.search, config.gtp_timeout, make_evaluator)
            score = arena.run_match(ours, theirs, match, rng, should_stop=should_stop)
        except InputError as error:
            console.warn(f"{ours.name} has no score against an anchor: {error}")
            continue
        if score.games == 2 * pairs:
            matches.append(metrics.match_result(name, score))
    return matches


def matches_of(line: Metrics) -> list[MatchResult]:
    return line.get("anchor_matches", [])


def seconds_spent(history: list[Metrics]) -> float:
    return history[-1].get("anchor_seconds", 0.0) if history else 0.0


def levels(history: list[Metrics], key: str = "elo") -> dict[str, Rating]:
    """Each anchor among the generations that have a rating under `key`, taken as it is."""
    return {
        name: ratings.rate_among(
            [
                (metrics.numbers(line)[key], score.flipped)
                for line, score in played[-_GENERATIONS_IN_A_LEVEL:]
            ]
        )
        for name, played in results([line for line in history if key in line]).items()
    }
