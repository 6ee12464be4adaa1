"""Plays and analyses as a GTP engine, on stdin and stdout.

A move gets --num_readouts, unless the controller sets a clock or --seconds_per_move is given. Then
it gets time, and --num_readouts is a limit only if it is given too.
"""

import contextlib
import sys
from typing import Any

from dual_net.config import DeviceConfig
from flags.settings import Settings, fields_of
from minigo import model_file, warmup
from minigo.config import EngineConfig, SearchConfig
from minigo.go.position import Position
from minigo.gtp.engine import Engine
from minigo.gtp.protocol import Connection
from rl_loop import console, hardware, players

_SEARCH_FLAGS = (
    *("num_readouts", "parallel_readouts", "c_puct_base", "c_puct_init", "value_init_penalty"),
    *("score_utility", "fill_eyes", "use_random_symmetry", "resign_threshold"),
)

ARGUMENTS = ""
FLAGS = (
    *("load_file", "board_size", "komi", *_SEARCH_FLAGS, *fields_of(EngineConfig)),
    *("verbose", *hardware.PLAYING_FLAGS),
)
# Minigo's constants explore too widely for our networks; docs/gui.md has the matches.
DEFAULTS = {
    "load_file": model_file.BUNDLED,
    "num_readouts": 800,
    "resign_threshold": -0.95,
    "c_puct_init": 0.5,
    "value_init_penalty": 0.2,
}


def run(settings: Settings) -> dict[str, Any]:
    model = model_file.load(settings.required_path("load_file"))
    network = settings.on_given_board(model.config)
    console.warn_of_network_flags(settings.differences(network), settings.load_file)
    if settings.given("search") and settings.search != "puct":
        console.warn("the engine always searches by PUCT, which can stop at any time")
    gpus = hardware.playing_gpus(settings.build_some(DeviceConfig, hardware.PLAYING_FLAGS))
    warmup.compile_kernels(console.note)
    evaluator = players.evaluator_maker(gpus)(model)
    # A GPU compiles on its first use, and that must not be on the clock.
    evaluator.evaluate(Position(network.board_size).planes(network.input_features)[None])
    # Not `sys.stdin`, which Python cannot shut down while a thread reads it.
    source = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    engine = Engine(
        *(Connection(source, sys.stdout), evaluator, network),
        *(settings.build_some(SearchConfig, _SEARCH_FLAGS), settings.build(EngineConfig)),
        komi=settings.komi,
        caps_readouts=settings.given("num_readouts"),
        seed=settings.seed or None,
        log=_log if settings.verbose else lambda line: None,
    )
    with console.reader_may_leave():
        engine.serve()
    return {}


def _log(line: str) -> None:
    """Lizzie reads stderr too, and takes a line with an arrow for analysis."""
    with contextlib.suppress(OSError):
        console.note(line.replace(" -> ", " "))
