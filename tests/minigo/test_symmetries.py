import numpy as np
import pytest

from minigo import feature_sets, features, symmetries
from minigo.go.position import Position
from tests.helpers import random_game


@pytest.mark.parametrize("size", [5, 6, 19])
def test_the_table_is_the_group_of_the_square(size):
    table = symmetries.permutations(size)
    rows = {tuple(row) for row in table}
    assert len(rows) == 8
    assert table[0].tolist() == list(range(size * size + 1))
    assert {tuple(first[second]) for first in table for second in table} == rows
    assert (table[:, -1] == size * size).all()


@pytest.mark.parametrize("symmetry", range(8))
def test_turned_planes_are_the_planes_of_the_turned_game(symmetry):
    *_, (position, _) = random_game(7, seed=1, length=70)
    where = symmetries.permutations(7)[symmetry]
    turned = Position(7)
    for action in position.board.moves[: position.board.num_moves]:
        turned.play(where[action])
    planes = np.empty((49, 21), np.uint8)
    features.encode(
        feature_sets.number("tactical"), position.board, position.legal_moves(), where, planes
    )
    assert (planes.reshape(7, 7, 21) == turned.planes()).all()
