"""Counts a finished game by its rules, once it is known which stones are dead.

Every stone that was put on the board is either still there or a prisoner. So a count of territory
and prisoners is that of the area, less a point for each stone that a player has put down.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minigo.go import scoring, seki
from minigo.go.position import Position
from minigo.rule_sets import RuleSet


class FinalCount(NamedTuple):
    """The status of each chain, and the score that follows from it."""

    alive: list[list[int]]  # chains that live by themselves
    seki: list[list[int]]
    dead: list[list[int]]
    owners: np.ndarray  # [N*N] int8, the colour whose area holds each point, or 0
    score: float  # Black's lead, after komi


def stone_balance(position: Position) -> int:
    """How many more stones Black has put on the board than White, those captured included."""
    return int(position.stones.sum() + position.board.black_lost - position.board.white_lost)


def plain_score(position: Position) -> float:
    """Black's lead by area, after komi, if every stone counts as alive."""
    return float(scoring.plain_ownership(position.board).sum() - position.board.komi)


def without(position: Position, dead: Sequence[list[int]]) -> FinalCount:
    """The count with these chains taken off."""
    rules, cleared = position.rules or RuleSet(), position.copy()
    cleared.set_up({point: 0 for chain in dead for point in chain}, position.to_play)
    stones, owners = cleared.stones.ravel(), scoring.plain_ownership(cleared.board)
    in_seki = seki.find(cleared.stones)
    score = owners.sum() - position.board.komi
    if rules.tax == "SEKI":
        score -= owners[in_seki & (stones == 0)].sum()
    if rules.counts_territory:
        score -= stone_balance(position)
    living = cleared.chains()
    return FinalCount(
        alive=[chain for chain in living if not in_seki[chain[0]]],
        seki=[chain for chain in living if in_seki[chain[0]]],
        dead=list(dead),
        owners=owners,
        score=float(score),
    )
