"""Finds the groups that live in seki, on a board from which the dead stones have been taken.

A *camp* is a connected set of points without an opposing stone. So it holds all the stones that can
join up, with their eyes and the neutral points around them. A camp with room for two eyes lives by
itself. Two camps without that room, which share a liberty and yet both live, are in seki.
"""

from collections.abc import Iterator

import numpy as np

from minigo.game import BLACK, WHITE
from minigo.go import regions

_ROOM_FOR_TWO_EYES = 3  # connected empty points


def find(stones: np.ndarray) -> np.ndarray:
    """[N*N] bool: the stones in seki, with the rest of their camps. `stones` is [N, N]."""
    size, stones = len(stones), stones.ravel()
    weak = {colour: list(_weak_camps(stones, colour, size)) for colour in (BLACK, WHITE)}
    in_seki = np.zeros(len(stones), bool)
    for colour, camps in weak.items():
        opposing = set().union(*weak[-colour])
        for camp in camps:
            if camp & opposing:
                in_seki[list(camp)] = True
    return in_seki


def _weak_camps(stones: np.ndarray, colour: int, size: int) -> Iterator[set[int]]:
    for camp in regions.connected(np.flatnonzero(stones != -colour).tolist(), size):
        empty = {point for point in camp if not stones[point]}
        sheltered = (point for point in empty if camp.issuperset(regions.beside(point, size)))
        spaces = regions.connected(sheltered, size)
        if empty != camp and sum(_eyes(space, stones, colour, size) for space in spaces) < 2:
            yield camp


def _eyes(space: set[int], stones: np.ndarray, colour: int, size: int) -> int:
    """How many a colour can make of some empty points that touch no opposing stone."""
    if len(space) > 1:
        return 2 if len(space) >= _ROOM_FOR_TWO_EYES else 1
    corners = regions.diagonal_to(min(space), size)
    tolerated = 1 if len(corners) == 4 else 0  # With more opposing stones there, the eye is false.
    return int(sum(stones[corner] == -colour for corner in corners) <= tolerated)
