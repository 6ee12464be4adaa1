"""Plays a match between A and B, and gives A's score and rating.

A player is a model file, a run directory, `allboards`, `bundled`, `random`, `gnugo[:LEVEL]`,
`katago[:VISITS]`, `gtp:COMMAND` or `reference:NAME`.
"""

import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from flags.settings import Settings, fields_of
from minigo import files, sgf, warmup
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from minigo.game import Game
from minigo.match.score import Score, match_rating
from rl_loop import console
from rl_loop.commands import match_settings
from rl_loop.evaluation import arena, evaluators
from rl_loop.evaluation.sequential import SequentialTest
from rl_loop.tournament import bouts
from rl_loop.tournament.bouts import Bout, Equipment
from rl_loop.tournament.contestants import Contestant

ARGUMENTS = "A B"
FLAGS = (
    *fields_of(MatchConfig, SearchConfig),
    "sprt",
    "eval_sgf_dir",
    "verbose",
    *match_settings.VENUE_FLAGS,
)
MAIN_FLAGS = (
    "num_evaluation_games",
    "num_readouts",
    "sprt",
    "board_size",
    "komi",
    "eval_sgf_dir",
    "workers",
    "ray_address",
    "use_gpu",
    "custom",
    "seed",
    "preset",
    "json",
)
DEFAULTS = {"num_readouts": 200}

_GAMES_FOR_A_TEST = 20_000  # unless --num_evaluation_games is given
_OnGame = Callable[[int, Game], None]  # with the game's place in the match, from 0


def run(settings: Settings) -> dict[str, Any]:
    if len(settings.positional) != 2:
        raise InputError("name two players, as in `minigo evaluate runs/9x9 gnugo:10`")
    match_settings.require_workers(settings)
    test = SequentialTest.parse(settings.sprt) if settings.sprt else None
    search = settings.build(SearchConfig)
    first, second = (Contestant.parse(text, search) for text in settings.positional)
    networks = {each.name: each.model.config for each in (first, second) if each.model}
    size = match_settings.board_size(settings, networks)
    is_open_ended = test and not settings.given("num_evaluation_games")
    games = _GAMES_FOR_A_TEST if is_open_ended else settings.num_evaluation_games
    config = settings.build(MatchConfig, board_size=size, num_evaluation_games=games)
    match = Bout(first, second, config, np.random.default_rng(settings.seed or None))

    equipment, keep = match_settings.equipment(settings), _game_keeper(settings)
    with console.progress_bar(None if test else games, not settings.verbose, unit=" games") as bar:

        def on_game(number: int, game: Game) -> None:
            keep(number, game)
            bar.update()

        if test or settings.ray_address:
            score = _play_in_bouts(match, test, settings, equipment, on_game)
        else:
            score = _play_whole(match, settings, equipment, on_game)

    rating = match_rating(score)
    console.say(
        f"{first.name} won {score.wins}, lost {score.losses} and drew {score.draws} against "
        f"{second.name} on {size}x{size}: {rating}."
    )
    models = [each.model for each in (first, second) if each.model and not each.is_reference]
    if models and not settings.ray_address:
        gpus = [equipment.gpu] if equipment.gpu else []
        are_custom = all(model.config.custom_trunk for model in models)
        console.say(f"Models ran on {evaluators.describe(gpus, settings.precision, are_custom)}.")
    result = {"games": score.games, **score._asdict(), **rating._asdict()}
    if test:
        console.say(test.describe(score))
        result["sprt"] = test.decision(score)
    return result


def _game_keeper(settings: Settings) -> _OnGame:
    sgf_dir, match_name = (
        settings.path("eval_sgf_dir"),
        f"{int(time.time())}-{uuid.uuid4().hex[:6]}",
    )
    if sgf_dir is not None:
        files.require_writable_folder(sgf_dir)

    def keep(number: int, game: Game) -> None:
        if sgf_dir is not None:
            files.publish(sgf_dir / f"{match_name}-{number + 1:04d}.sgf", sgf.dumps(game))
        if settings.verbose > 1:
            console.note(
                f"{game.black} against {game.white}: {game.result}, "
                + console.counted(len(game.moves), "move")
            )

    return keep


def _play_whole(match: Bout, settings: Settings, equipment: Equipment, on_game: _OnGame) -> Score:
    """On threads, each of which keeps its engines from the first game to the last."""
    make_evaluator = equipment.evaluator_factory(announce=console.say)
    first = match.first.entrant(make_evaluator, equipment.gtp_timeout)
    second = match.second.entrant(make_evaluator, equipment.gtp_timeout)
    warmup.compile_kernels(console.note, parts=match_settings.kernels(settings))
    return arena.run_match(
        first,
        second,
        match.match,
        match.rng,
        threads=match_settings.local_workers(settings, equipment),
        on_game=lambda fixture, game: on_game(fixture.number, game),
    )


def _play_in_bouts(
    match: Bout,
    test: SequentialTest | None,
    settings: Settings,
    equipment: Equipment,
    on_game: _OnGame,
) -> Score:
    """Only whole bouts count, in a fixed order, so short games have no more say than long ones."""
    first, second, config, rng = match
    score = Score(0, 0, 0)
    with match_settings.venue(settings, equipment) as venue:
        sizes = bouts.split(first, second, config.num_evaluation_games, config, venue.workers)
        for _, outcome in venue.play(Bout.of(first, second, n, config, rng) for n in sizes):
            for number, game in enumerate(outcome.games, score.games):
                on_game(number, game)
            score = score.plus(outcome.score)
            if test and test.decision(score) != "undecided":
                break
    return score
