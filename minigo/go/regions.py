"""Neighbours and connected sets of points, for Python callers. Points are actions."""

import functools
from collections.abc import Iterable, Iterator


@functools.cache
def beside(point: int, board_size: int) -> tuple[int, ...]:
    return _on_board(point, board_size, steps=((-1, 0), (0, -1), (0, 1), (1, 0)))


def diagonal_to(point: int, board_size: int) -> tuple[int, ...]:
    return _on_board(point, board_size, steps=((-1, -1), (-1, 1), (1, -1), (1, 1)))


def connected(points: Iterable[int], board_size: int) -> Iterator[set[int]]:
    """Splits some points into their connected parts."""
    left = set(points)
    while left:
        part = [left.pop()]
        for point in part:
            found = left.intersection(beside(point, board_size))
            left -= found
            part += found
        yield set(part)


def _on_board(point: int, size: int, steps: Iterable[tuple[int, int]]) -> tuple[int, ...]:
    near = ((point // size + down, point % size + across) for down, across in steps)
    return tuple(row * size + col for row, col in near if 0 <= row < size and 0 <= col < size)
