"""How well a model's lead and win rate hold, away from the usual komi and openings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from minigo.config import SelfPlayConfig
from minigo.evaluator import Evaluator
from minigo.game import BLACK, WHITE, TrainingGame
from minigo.go.position import Position

KOMI_RANGE = (-4.5, 10.5)
_TENTHS = 10


class Tenth(NamedTuple):
    """The positions in which Black's predicted win rate lay in one tenth of its range."""

    start: float
    games: int  # that had such a position
    predicted: float
    real: float


def varied_games(board_size: int) -> SelfPlayConfig:
    """Half have komi far from fair, a fifth a handicap, and a fifth an odd opening."""
    return SelfPlayConfig(
        board_size,
        fair_komi=True,
        wide_komi_pct=0.5,
        handicap_pct=0.2,
        odd_opening_pct=0.2,
    )


def komi_slope(evaluator: Evaluator, board_size: int) -> float:
    """By how many points Black's lead on the empty board falls for each point of komi."""
    planes = np.stack([Position(board_size).planes(evaluator.input_features)] * 2)
    low, high = KOMI_RANGE
    leads = evaluator.evaluate(planes, -np.array(KOMI_RANGE, np.float32)).score
    return float(leads[0] - leads[1]) / (high - low)


def calibration(evaluator: Evaluator, games: Iterable[TrainingGame]) -> list[Tenth]:
    """Compares the network's win rates in the recorded positions with how the games ended.

    A position counts as one over its board's points, so that large boards do not drown the others.
    One over its game's length would mislead, since upsets take longer. A draw is half a win.
    """
    counts, weights, predicted, real = np.zeros((4, _TENTHS))
    for played in games:
        movers = np.where(played.move_numbers % 2, WHITE, BLACK)
        values = evaluator.evaluate(played.planes, -movers * played.game.komi).value
        chances = (1 + movers * values) / 2
        tenths = np.minimum(chances * _TENTHS, _TENTHS - 1).astype(int)
        points = played.game.board_size**2
        shares = np.bincount(tenths, minlength=_TENTHS) / points
        counts += shares > 0
        weights += shares
        predicted += np.bincount(tenths, chances, _TENTHS) / points
        real += shares * (1 + played.game.winner) / 2
    return [
        Tenth(
            start=tenth / _TENTHS,
            games=int(counts[tenth]),
            predicted=float(predicted[tenth] / weights[tenth]),
            real=float(real[tenth] / weights[tenth]),
        )
        for tenth in np.flatnonzero(counts).tolist()
    ]
