"""Winograd's minimal filters for 3x3 convolution, with output tiles of 3x3 and of 4x4.

For a filter g and a patch d that is two points wider than the tile, the tile is

    A' [(G g G') * (B' d B)] A

A tile of 3 takes 25 products where direct convolution takes 81, and a tile of 4 takes 36 for 144.
Each comes from evaluating polynomials at a few points and at infinity.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

Line = Sequence[Any]  # of numbers or vectors


class Tile(NamedTuple):
    """One size of Winograd's tile, with its transforms."""

    side: int
    points: tuple[float, ...]
    apply_b: Callable[..., Line]  # B' d for one line of a patch
    apply_a: Callable[..., Line]  # A' m for one line of products

    @property
    def span(self) -> int:
        """The side of a patch."""
        return self.side + 2

    def g(self) -> np.ndarray:
        """[span, 3]."""
        scales = [math.prod(p - q for q in self.points if q != p) for p in self.points]
        return np.vstack([np.vander(self.points, 3, True) / np.c_[scales], [0, 0, 1]])

    def square_g(self) -> np.ndarray:
        """[span * span, 9] float32, which takes a flat filter g to G g G'."""
        return _square_g(self)

    def spread(self, *line: Any) -> Line:
        """A y for one line of a tile: y as a polynomial, at each point and at infinity."""
        even, odd = line[::2], line[1::2]
        values = []
        for point in self.points:
            if point == 0:
                values.append(line[0])
                continue
            # Opposite points share these two sums, and the compiler sees that.
            evens, odds = (_at(part, point * point) for part in (even, odd))
            values.append(evens + point * odds)
        return [*values, line[-1]]

    def transform_filters(self, filters: np.ndarray) -> np.ndarray:
        """G g G' of [3, 3, in, out] filters, as [span * span, in, out] float32."""
        # Not a matrix product, after which BLAS's threads would spin on other workers' cores.
        return np.einsum("et,tio->eio", self.square_g(), filters.reshape(9, *filters.shape[2:]))


def _at(coefficients: Line, point: float) -> Any:
    """A polynomial's value, by Horner's rule."""
    return functools.reduce(lambda total, each: total * point + each, reversed(coefficients))


@functools.cache
def _square_g(tile: Tile) -> np.ndarray:
    return np.kron(tile.g(), tile.g()).astype(np.float32)


def both_ways(apply: Callable[..., Line], square: Iterable[Line]) -> Iterator[Line]:
    """Applies a line's transform to the rows and then the columns. The result is by columns.

    It takes each row, and gives each column, as late as it can. Compiled code keeps to that order,
    and so holds fewer vectors at once.
    """
    return (apply(*column) for column in zip(*(apply(*row) for row in square), strict=True))


def _b3(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any) -> Line:
    odd = d3 - d1
    return odd + 2 * (d0 - d2), odd - (d1 + d2), odd + 3 * (d1 - d2), odd, (d4 - d2) - 2 * odd


def _a3(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any) -> Line:
    even = m1 + m2
    return m0 + even + m3, (m1 - m2) + 2 * m3, (even + m4) + 4 * m3


# These points lie evenly around 1, which loses several times less precision than 1 and 2 would.
_P, _Q = math.sqrt(0.5), math.sqrt(2)


def _b4(d0: Any, d1: Any, d2: Any, d3: Any, d4: Any, d5: Any) -> Line:
    even_p, odd_p, even_q, odd_q = d4 - 2 * d2, d3 - 2 * d1, d4 - 0.5 * d2, d3 - 0.5 * d1
    inner = even_p + _P * odd_p, even_p - _P * odd_p, even_q + _Q * odd_q, even_q - _Q * odd_q
    return (d0 + d4) - 2.5 * d2, *inner, (d1 + d5) - 2.5 * d3


def _a4(m0: Any, m1: Any, m2: Any, m3: Any, m4: Any, m5: Any) -> Line:
    even_p, odd_p, even_q, odd_q = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    last = m5 + _P**3 * odd_p + _Q**3 * odd_q
    return m0 + even_p + even_q, _P * odd_p + _Q * odd_q, 0.5 * even_p + 2 * even_q, last


THREE = Tile(3, (0, 1, -1, 2), _b3, _a3)
FOUR = Tile(4, (0, _P, -_P, _Q, -_Q), _b4, _a4)


@functools.cache
def for_board(size: int) -> Tile:
    """The one that covers a board with the fewest products: 3 on 9x9, and 4 on 19x19."""
    return min(THREE, FOUR, key=lambda tile: math.ceil(size / tile.side) * tile.span)
