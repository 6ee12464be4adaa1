"""Who can play in a match: a model, random moves, or another program through GTP."""

import math
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig
from minigo.errors import CustomCodeError, InputError
from minigo.game import BLACK, colour_of_move, from_gtp, to_gtp
from minigo.go import board as go
from minigo.go.position import legal_moves
from minigo.gtp_client import EngineError, GtpClient
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.match import movers
from minigo.match.movers import RESIGN, Mover, RandomMover
from minigo.model_file import Model
from rl_loop.evaluation import engines, scale
from rl_loop.evaluation.evaluators import EvaluatorMaker

_COST_OF_A_READOUT = 15_000  # apart from the network


class Entrant(NamedTuple):
    """A competitor. A match starts one `Mover` of it for each of its threads."""

    name: str
    start: Callable[[int, int, np.random.Generator], Mover]  # (board size, games at once, rng)
    max_games: Callable[[int], int]  # at once, on a board size
    network: NetworkConfig | None = None


class _GtpMover:
    """Another program as a `Mover` for one game at a time. It is told the moves it missed."""

    def __init__(self, client: GtpClient) -> None:
        self._client = client
        self._known: list[int] | None = None  # the moves on the engine's board

    def choose(self, boards: np.ndarray, turn: np.ndarray) -> np.ndarray:
        (board,) = boards
        moves = self._catch_up(board)
        reply = self._client.send(f"genmove {self._colour(len(moves))}")
        if reply.lower() == "resign":
            self._known = None
            return np.array([RESIGN])
        try:
            action = from_gtp(reply, board.width)
        except InputError as error:
            raise EngineError(f"{self._client.name} played an illegal move: {error}") from None
        if not legal_moves(board)[action]:
            raise EngineError(
                f"{self._client.name} played the illegal move {reply} as move {len(moves) + 1}; "
                "it must follow positional superko and never commit suicide"
            )
        self._known = [*moves, action]
        return np.array([action])

    def close(self) -> None:
        self._client.close()

    def _catch_up(self, board: go.Board) -> list[int]:
        moves = board.moves[: board.num_moves].tolist()
        if self._known is None or moves[: len(self._known)] != self._known:
            for command in (f"boardsize {board.width}", "clear_board", f"komi {board.komi:g}"):
                self._client.send(command)
            self._known = []
        for number in range(len(self._known), len(moves)):
            self._client.send(f"play {self._colour(number)} {to_gtp(moves[number], board.width)}")
        return moves

    @staticmethod
    def _colour(move_number: int) -> str:
        return "b" if colour_of_move(move_number) == BLACK else "w"


def random_entrant() -> Entrant:
    return Entrant("random", lambda size, games, rng: RandomMover(rng), lambda size: 1 << 16)


def model_entrant(
    path: Path, search: SearchConfig, make_evaluator: EvaluatorMaker = CpuEvaluator
) -> Entrant:
    """The model that `model_file.resolve` finds, searching without noise."""
    path = model_file.resolve(path)
    name = path.stem if path in model_file.PACKAGED.values() else str(path)
    try:
        return loaded_entrant(model_file.load(path), name, search, make_evaluator)
    except CustomCodeError as error:
        raise CustomCodeError(f"{name}: {error}") from error


def loaded_entrant(
    model: Model, name: str, search: SearchConfig, make_evaluator: EvaluatorMaker
) -> Entrant:
    evaluator = make_evaluator(model)

    def start(size: int, games: int, rng: np.random.Generator) -> Mover:
        model.config.on_board(size)  # Refuses a board that it does not fit.
        return movers.searching(evaluator, search, size, games, rng)

    return Entrant(name, start, lambda size: movers.max_games(search, size), model.config)


def reference_entrant(reference: scale.Reference) -> Entrant:
    """It plays in float32 with its own search, whatever the flags say."""
    if reference.search is None:
        return random_entrant()
    return loaded_entrant(reference.load(), reference.name, reference.search, CpuEvaluator)


def move_cost(model: Model | None, search: SearchConfig | None) -> float:
    """Roughly the time for a move, counted in the weights that a network would go through."""
    if model is None or search is None:
        return _COST_OF_A_READOUT
    weights = sum(weight.size for weight in model.weights.values())
    return (search.num_readouts + 1) * (weights + _COST_OF_A_READOUT)


def game_cost(move_costs: float) -> float:
    """What counts against a game when opponents are chosen, from both sides' `move_cost` added.

    It is less than the time. Otherwise cheap opponents would win out over near ones, and Elo's
    formula is least true between distant players.
    """
    return math.sqrt(move_costs)


def is_program(text: str) -> bool:
    """Whether a player is another program, which plays through GTP."""
    return text.partition(":")[0] in ("gnugo", "katago") or text.startswith("gtp:")


def _gtp_entrant(
    name: str, command: Callable[[np.random.Generator], list[str]], timeout: float
) -> Entrant:
    def start(size: int, games: int, rng: np.random.Generator) -> Mover:
        return _GtpMover(GtpClient(command(rng), name, timeout))

    return Entrant(name, start, lambda size: 1)


def parse_entrant(
    text: str,
    search: SearchConfig,
    gtp_timeout: float,
    make_evaluator: EvaluatorMaker = CpuEvaluator,
) -> Entrant:
    """Reads a player's name, as docs/commands.md lists them, or a model's path."""
    kind, colon, argument = text.partition(":")
    if text == "random":
        return random_entrant()
    if text.startswith(scale.PREFIX):
        return reference_entrant(scale.find_reference(text))
    if kind == "gnugo":
        level = argument if colon else "10"
        gnugo = [*engines.gnugo(level), "--seed"]
        return _gtp_entrant(
            f"gnugo:{level}", lambda rng: [*gnugo, str(rng.integers(1, 2**31))], gtp_timeout
        )
    if kind == "katago":
        visits = argument if colon else "1"
        katago = engines.katago(visits)
        return _gtp_entrant(f"katago:{visits}", lambda rng: katago, gtp_timeout)
    if kind == "gtp" and colon:
        try:
            command = shlex.split(argument)
        except ValueError as error:
            raise InputError(f"cannot read the command in {text}: {error}") from None
        if not command:
            raise InputError("gtp: needs a command, as in 'gtp:gnugo --mode gtp'")
        return _gtp_entrant(text, lambda rng: command, gtp_timeout)
    return model_entrant(Path(text).expanduser(), search, make_evaluator)
