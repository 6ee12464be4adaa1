"""Plays and analyses as a GTP engine, on stdin and stdout.

A move gets --num_readouts, unless the controller sets a clock or --seconds_per_move is given. Then
it gets time, and --num_readouts is a limit only if it is given too.
"""

import contextlib
import os
import sys
from typing import Any, TextIO

from flags.settings import Settings, fields_of
from minigo import model_file
from minigo.config import ENGINE_SEARCH, GRAPH, EngineConfig, SearchConfig
from minigo.go.position import Position
from minigo.gtp.engine import Engine
from minigo.gtp.protocol import Connection
from rl_loop import console, hardware
from rl_loop.commands import engine_settings

_SEARCH_FLAGS = (
    "search",
    "num_readouts",
    "parallel_readouts",
    "c_puct_base",
    "c_puct_init",
    "value_init_penalty",
    "score_utility",
    "fill_eyes",
    "use_random_symmetry",
    "resign_threshold",
)

ARGUMENTS = ""
FLAGS = (
    "load_file",
    "board_size",
    "komi",
    *_SEARCH_FLAGS,
    *fields_of(EngineConfig),
    "verbose",
    "custom",
    *hardware.PLAYING_FLAGS,
)
MAIN_FLAGS = (
    "load_file",
    "num_readouts",
    "seconds_per_move",
    "board_size",
    "komi",
    "rules",
    "ponder",
    "resign",
    "kgs_mode",
    "cgos_mode",
    "use_gpu",
    "custom",
    "preset",
    "verbose",
)
DEFAULTS = {
    "load_file": model_file.ALL_BOARDS,
    "search": ENGINE_SEARCH.search,
    "num_readouts": ENGINE_SEARCH.num_readouts,
    "resign_threshold": ENGINE_SEARCH.resign_threshold,
    "c_puct_init": ENGINE_SEARCH.c_puct_init,
    "value_init_penalty": ENGINE_SEARCH.value_init_penalty,
}


def run(settings: Settings) -> dict[str, Any]:
    replies = sys.stdout
    # Custom code may print, and that must not be taken for a reply.
    with console.reader_may_leave(), contextlib.redirect_stdout(sys.stderr):
        _engine(settings, replies).serve()
    return {}


def _engine(settings: Settings, replies: TextIO) -> Engine:
    model = model_file.load(settings.required_path("load_file"))
    network = settings.on_given_board(model.config)
    console.warn_of_network_flags(settings.differences(network), settings.load_file)
    search = _search(settings)
    make_evaluator, place = engine_settings.start(settings, network, announce=_log)
    evaluator = make_evaluator(model)

    def prepare(board_size: int) -> None:
        """The first use compiles Keras's graph or finds the scales. No clock may run meanwhile."""
        evaluator.evaluate(Position(board_size).planes(network.input_features)[None])

    # Not `sys.stdin`, which Python cannot shut down while a thread reads it.
    source = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    log = _MoveLog(first_remark=f"on {place}")
    return Engine(
        connection=Connection(source, replies),
        evaluator=evaluator,
        network=network,
        search=search,
        config=settings.build(EngineConfig, search_threads=engine_settings.threads(settings)),
        komi=settings.komi,
        caps_readouts=settings.given("num_readouts"),
        seed=settings.seed or None,
        log=log.move if settings.verbose else lambda line: None,
        trained_on=model.board_sizes,
        warn=log.warn,
        prepare=prepare,
    )


def _search(settings: Settings) -> SearchConfig:
    search = settings.build_some(SearchConfig, _SEARCH_FLAGS)
    if search.search == "gumbel":
        console.warn("the engine cannot use Gumbel search, which cannot stop early; it uses PUCT")
    if search.search != GRAPH and (settings.search_threads or 1) > 1:
        console.warn("PUCT searches on one thread; --search_threads is for --search=graph")
    return search


class _MoveLog:
    """Adds remarks to the next move's line. Some GUIs would read an earlier one as a reply."""

    def __init__(self, first_remark: str) -> None:
        self._remarks = [first_remark]

    def move(self, line: str) -> None:
        _log("; ".join([line, *self._remarks]))
        self._remarks = []

    def warn(self, line: str) -> None:
        """At once, unless a program reads stdout and stderr as one stream."""
        if os.path.sameopenfile(1, 2) and not os.isatty(2):
            self._remarks.append(line)
        else:
            _log(f"warning: {line}")


def _log(line: str) -> None:
    """Lizzie reads stderr too, and takes a line with an arrow for analysis."""
    with contextlib.suppress(OSError):
        console.note(line.replace(" -> ", " "))
