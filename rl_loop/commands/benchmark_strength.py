"""The yardstick for a recipe: learn from zero for a fixed time, then play outside opponents."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from flags import configs
from flags.settings import Settings
from minigo.config import MatchConfig, SearchConfig
from minigo.errors import InputError
from minigo.match.score import match_rating
from rl_loop import console
from rl_loop.commands import loop
from rl_loop.config import available_cores
from rl_loop.evaluation import arena, players
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.run.run_directory import RunDirectory

_MATCH_FLAGS = ("anchor", "num_evaluation_games", "num_eval_readouts", "gtp_timeout")
_OPPONENTS = ("gnugo:10", "katago:1")

FLAGS = ("minutes", "base_dir", *_MATCH_FLAGS)
DEFAULTS = {"minutes": 10, "num_evaluation_games": 60, "num_eval_readouts": 200}


def run(settings: Settings, loop_flags: Sequence[str]) -> dict[str, Any]:
    search = SearchConfig(settings.num_eval_readouts)
    opponents = _opponents(settings, search)
    with tempfile.TemporaryDirectory() as scratch:
        root = settings.path("base_dir") or Path(scratch)
        if RunDirectory(root).has_flags():
            raise InputError(
                f"{root} holds a run, but this starts from zero; pick another --base_dir"
            )
        given = settings.given_flags(leave_out=_MATCH_FLAGS)
        own = (f"--minutes={settings.minutes}", f"--base_dir={root}")
        training = Settings("loop", loop.FLAGS, [*given, *loop_flags, *own])
        if training.positional or not (training.minutes or training.iterations):
            raise InputError("give an end in --minutes, and after `--` only flags of `loop`")
        result = loop.run(training, tells_verdict=False)
        make_evaluator = EvaluatorFactory(
            custom=configs.custom(training),
            keras_backend=training.keras_backend,
            precision=training.precision,
        )
        model = players.model_entrant(Path(result["model"]), search, make_evaluator)
    if result["seconds"] < 60 * training.minutes - 1 and not training.iterations:
        raise KeyboardInterrupt  # The loop took the signal, and ended in good order.

    assert model.network
    match = training.build(
        MatchConfig,
        board_size=model.network.board_size,
        num_evaluation_games=settings.num_evaluation_games,
    )
    console.say(
        f"\nAfter {result['seconds']:,.0f} s on {available_cores()} cores, {result['games']:,} "
        f"games and {result['evaluations']:,} evaluations, at {search.num_readouts} readouts:\n"
    )
    rows, rng = [], np.random.default_rng(settings.seed or None)
    for opponent in opponents:
        score = arena.run_match(model, opponent, match, rng, threads=available_cores())
        rating = match_rating(score)
        console.say(f"  {score!s:>9} against {opponent.name}: {rating}")
        rows.append({"name": opponent.name, **score._asdict(), **rating._asdict()})
    return {key: result[key] for key in ("games", "evaluations", "seconds")} | {"rows": rows}


def _opponents(settings: Settings, search: SearchConfig) -> list[players.Entrant]:
    found = []
    for name in settings.anchor or _OPPONENTS:
        try:
            found.append(players.parse_entrant(name, search, settings.gtp_timeout))
        except InputError as error:
            if settings.anchor:
                raise
            console.warn(f"there will be no match against {name}: {error}")
    if not found:
        raise InputError("there is nobody to play; install GNU Go or KataGo, or give an --anchor")
    return found
