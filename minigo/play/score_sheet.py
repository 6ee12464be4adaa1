"""A final count as players write it down: what each side has, line by line."""

from typing import NamedTuple

import numpy as np

from minigo.game import BLACK, WHITE
from minigo.go import seki
from minigo.go.final_count import FinalCount
from minigo.go.position import Position
from minigo.rule_sets import RuleSet


class ScoreSheet(NamedTuple):
    """Black's lines less White's add up to the count's score."""

    territory: np.ndarray  # [N*N], the colour for which each empty or dead point counts
    lines: dict[str, tuple[float, float]]  # Black's points and White's


def of_count(position: Position, count: FinalCount) -> ScoreSheet:
    rules, stones = position.rules or RuleSet(), position.stones.ravel()
    living = stones.copy()
    living[[point for chain in count.dead for point in chain]] = 0
    territory = count.owners * (living == 0)
    if rules.tax == "SEKI":
        territory[seki.find(living.reshape(position.stones.shape))] = 0
    lines = {"Territory": _of_each_colour(territory)}
    if rules.counts_territory:
        dead_black, dead_white = _of_each_colour(stones - living)
        by_black, by_white = captures(position)
        lines["Prisoners"] = (by_black + dead_white, by_white + dead_black)
    else:
        lines["Stones"] = _of_each_colour(living)
    lines["Komi"] = (0, float(position.board.komi))
    return ScoreSheet(territory, lines)


def captures(position: Position) -> tuple[int, int]:
    """The stones that Black has taken, and those that White has."""
    return int(position.board.white_lost), int(position.board.black_lost)


def _of_each_colour(points: np.ndarray) -> tuple[float, float]:
    return int((points == BLACK).sum()), int((points == WHITE).sum())
