"""Plays a match between A and B, and gives A's score and rating.

A player is a model file, a run directory, `bundled`, `random`, `gnugo[:LEVEL]`, `katago[:VISITS]`
or `gtp:COMMAND`.
"""

import time
import uuid
from typing import Any

import numpy as np

from dual_net.config import DeviceConfig
from flags import configs
from flags.settings import Settings, fields_of
from minigo import files, sgf, warmup
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from minigo.game import Game
from minigo.match.score import match_rating
from rl_loop import console, hardware
from rl_loop.config import available_cores
from rl_loop.evaluation import arena, evaluators, players
from rl_loop.evaluation.evaluators import EvaluatorFactory

ARGUMENTS = "A B"
FLAGS = (
    *fields_of(MatchConfig, SearchConfig),
    "eval_sgf_dir",
    "workers",
    "gtp_timeout",
    "verbose",
    "custom",
    *hardware.PLAYING_FLAGS,
)
MAIN_FLAGS = (
    "num_evaluation_games",
    "num_readouts",
    "board_size",
    "komi",
    "eval_sgf_dir",
    "workers",
    "use_gpu",
    "custom",
    "seed",
    "preset",
    "json",
)
DEFAULTS = {"num_readouts": 200}


def run(settings: Settings) -> dict[str, Any]:
    if len(settings.positional) != 2:
        raise InputError("name two players, as in `minigo evaluate runs/9x9 gnugo:10`")
    if settings.workers == 0:
        raise InputError("--workers=0 leaves nobody to play; give 1 or more")
    search = settings.build(SearchConfig)
    gpus = hardware.playing_gpus(settings.build_some(DeviceConfig, hardware.PLAYING_FLAGS))[:1]
    make_evaluator = EvaluatorFactory(
        gpus[0] if gpus else None,
        configs.custom(settings),
        keras_backend=settings.keras_backend,
        precision=settings.precision,
        announce=console.say,
    )
    first, second = (
        players.parse_entrant(text, search, settings.gtp_timeout, make_evaluator)
        for text in settings.positional
    )
    size = settings.board_size
    if not settings.given("board_size"):
        networks = [each.network for each in (first, second) if each.network]
        sizes = [*(each.fixed_size for each in networks), *(each.board_size for each in networks)]
        size = next(filter(None, sizes), size)
    for entrant in (first, second):
        if entrant.network:
            unused = settings.differences(entrant.network.on_board(size))
            console.warn_of_network_flags(unused, entrant.name)
    config = settings.build(MatchConfig, board_size=size)
    sgf_dir = settings.path("eval_sgf_dir")
    if sgf_dir is not None:
        files.require_writable_folder(sgf_dir)
    warmup.compile_kernels(console.note)
    match_name = f"{int(time.time())}-{uuid.uuid4().hex[:6]}"

    def on_game(fixture: arena.Fixture, game: Game) -> None:
        if sgf_dir is not None:
            files.publish(sgf_dir / f"{match_name}-{fixture.number + 1:04d}.sgf", sgf.dumps(game))
        if settings.verbose > 1:
            console.note(
                f"{game.black} against {game.white}: {game.result}, {len(game.moves)} moves"
            )
        bar.update()

    rng = np.random.default_rng(settings.seed or None)
    threads = settings.workers or (hardware.GPU_SEARCH_THREADS if gpus else available_cores())
    games = config.num_evaluation_games
    with console.progress_bar(games, not settings.verbose, unit=" games") as bar:
        score = arena.run_match(first, second, config, rng, threads=threads, on_game=on_game)
    rating = match_rating(score)
    console.say(
        f"{first.name} won {score.wins}, lost {score.losses} and drew {score.draws} against "
        f"{second.name} on {size}x{size}: {rating}."
    )
    if models := [each.network for each in (first, second) if each.network]:
        are_custom = all(network.custom_trunk for network in models)
        console.say(f"Models ran on {evaluators.describe(gpus, settings.precision, are_custom)}.")
    return {"games": score.games, **score._asdict(), **rating._asdict()}
