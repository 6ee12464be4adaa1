"""Random first moves, which lead matches and self-play away from a network's favourite lines."""

import numpy as np

from minigo.go.position import Position


def random_opening(size: int, length: int, rng: np.random.Generator) -> tuple[int, ...]:
    """Legal moves that keep off the edge, where a random stone would be a lost move."""
    margin = 2 if size >= 9 else 1
    inner = np.arange(size * size).reshape(size, size)[margin:-margin, margin:-margin].ravel()
    position, moves = Position(size), []
    for _ in range(length):
        moves.append(int(rng.choice(inner[position.legal_moves()[inner] > 0])))
        position.play(moves[-1])
    return tuple(moves)
