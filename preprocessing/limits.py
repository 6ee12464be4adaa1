"""The values that a record can hold. Checksums pass whatever a faulty writer wrote.

One record with an impossible target is enough to make training diverge.
"""

from __future__ import annotations

import math
from typing import Mapping, Sequence

import numpy as np

from minigo.errors import InputError
from minigo.game import MAX_BOARD_SIZE, MIN_BOARD_SIZE
from preprocessing import schema

COUNT_KEYS = ("move_number", "game_length", "game_evaluations")
_MAX_POINTS = 2000  # Well beyond the whole board together with the widest komi.
_MAX_WEIGHT = 1000
ROUNDING = 0.01  # of a sum of probabilities that have been through float16

_RANGES = {
    "board_size": (MIN_BOARD_SIZE, MAX_BOARD_SIZE),
    **dict.fromkeys(("x", "legal", "pi"), (0, 1)),
    **dict.fromkeys(("outcome", "value_target", "ownership", "to_play"), (-1, 1)),
    **dict.fromkeys(("score", "komi"), (-_MAX_POINTS, _MAX_POINTS)),
    **dict.fromkeys(schema.WEIGHT_KEYS, (0, _MAX_WEIGHT)),
    **dict.fromkeys(COUNT_KEYS, (0, 10**12)),
}
_SLACK = 1e-4  # A blend of values that lie within a range may round to just outside it.


def require_within(key: str, values: np.ndarray) -> None:
    """Raises an InputError that names the key and the value, if one is out of range."""
    _require_range(key, (values.min(), values.max()))


def require_all_within(keys: Sequence[str], values: np.ndarray) -> None:
    """The same for a row of `values` for each key, where that has a range."""
    for key, *extremes in zip(keys, values.min(axis=1).tolist(), values.max(axis=1).tolist()):
        if key in _RANGES:
            _require_range(key, extremes)


def _require_range(key: str, extremes: Sequence[float]) -> None:
    low, high = _RANGES[key]
    for value in map(float, extremes):
        if not math.isfinite(value):
            raise InputError(f"{key!r} is not finite")
        if not low - _SLACK <= value <= high + _SLACK:
            raise InputError(f"{key!r} holds {value:g}, which is not from {low:,} to {high:,}")


def require_possible(columns: Mapping[str, np.ndarray], is_minigos: bool) -> None:
    """Checks a batch of records, given as an array for each key."""
    for key in filter(columns.__contains__, _RANGES):
        require_within(key, columns[key])
    policy, legal = columns["pi"], columns["legal"]
    if not (is_minigos or columns["to_play"].all()):
        raise InputError("'to_play' holds 0, which is neither Black nor White")
    if not legal.any(axis=1).all():
        raise InputError("'legal' allows no move")
    if (total := policy.sum(axis=1).max()) > 1 + ROUNDING:
        raise InputError(f"'pi' adds up to {total:g}, which is more than 1")
    if ((policy > _SLACK) & (legal == 0)).any():
        raise InputError("'pi' has a move that 'legal' forbids")
