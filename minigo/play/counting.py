"""Counts a game as people do: dead stones come off the board without being captured."""

from typing import NamedTuple

from minigo.evaluator import Evaluator
from minigo.go import final_count
from minigo.go.final_count import FinalCount
from minigo.go.position import Position
from minigo.play import life_and_death
from minigo.play.life_and_death import network_ownership

__all__ = ["Count", "count", "judge", "network_ownership"]

_RANDOM_GAMES = 100


class Count(NamedTuple):
    """The short form of a `FinalCount`."""

    alive: list[list[int]]  # chains, those in seki included
    dead: list[list[int]]
    score: float  # Black's lead, after komi


def judge(position: Position, evaluator: Evaluator) -> FinalCount:
    """The count by the position's rules. Without any it is by area, with dead stones taken off."""
    if position.rules and not position.rules.agrees_on_dead:
        return final_count.without(position, dead=[])
    ownership = life_and_death.likely_ownership(position, evaluator)
    dead = life_and_death.dead_chains(position, ownership, _RANDOM_GAMES)
    return final_count.without(position, dead)


def count(position: Position, evaluator: Evaluator) -> Count:
    """As `judge`, in short."""
    found = judge(position, evaluator)
    return Count(sorted(found.alive + found.seki), found.dead, found.score)
