"""What the engine makes of one position, outside any game."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from minigo.config import ENGINE_SEARCH, GRAPH, EngineConfig, SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Evaluator, UniformEvaluator
from minigo.go.board import MAX_MOVES, has_ended
from minigo.go.position import Position
from minigo.play import counting, endings
from minigo.play.player import Limits, Player
from minigo.search.analysis import Candidate


class Assessment(NamedTuple):
    """The result of `analyse`, from the side of the player to move."""

    action: int  # the move that the engine would play
    value: float  # from -1 (loss) to 1 (win)
    lead: float  # in points, after komi
    candidates: list[Candidate]  # the moves that were searched, best first
    ownership: np.ndarray  # [N, N], from -1 to 1


def analyse(
    position: Position,
    evaluator: Evaluator,
    num_readouts: int | None = None,
    search: SearchConfig = ENGINE_SEARCH,
    *,
    seed: int | None = None,
) -> Assessment:
    """Searches a position as the GTP engine does, and leaves it unchanged.

    `num_readouts` overrides that of `search`.
    """
    if num_readouts is not None:
        search = dataclasses.replace(search, num_readouts=num_readouts)
    if position.board.num_moves >= MAX_MOVES:
        raise InputError(f"a game can have at most {MAX_MOVES} moves")
    size, rng = position.board_size, np.random.default_rng(seed)
    player = Player(evaluator, search, EngineConfig(resign=False), size, rng)
    move = player.choose(position, Limits(readouts=search.num_readouts, deadline=math.inf))
    assert move is not None  # It never resigns.
    root = player.analysis.root()
    return Assessment(
        action=int(move.action),
        value=root.value,
        lead=root.lead,
        candidates=player.analysis.candidates(),
        ownership=player.analysis.ownership().reshape(size, size),
    )


def choose_move(
    position: Position,
    evaluator: Evaluator,
    num_readouts: int | None = None,
    search: SearchConfig = ENGINE_SEARCH,
    *,
    seed: int | None = None,
) -> int:
    """The action that the GTP engine would play, if it never resigned."""
    return analyse(position, evaluator, num_readouts, search, seed=seed).action


def warm_up() -> None:
    """Uses the kernels of analysis and of counting once."""
    position, evaluator = Position(5), UniformEvaluator()
    for method in ("puct", GRAPH):
        search, config = SearchConfig(search=method), EngineConfig(tree_memory_mb=1)
        player = Player(evaluator, search, config, 5, np.random.default_rng(0))
        for _ in range(2):  # The second time it finds the position known.
            player.choose(position, Limits(readouts=1, deadline=math.inf))
    endings.is_self_atari(position, 0)
    has_ended(position.board)
    counting.count(position, evaluator)
