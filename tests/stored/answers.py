"""Compares what a stored model makes of a position with what it made of it when it was stored."""

import numpy as np

from minigo.go.position import Position


def assert_same_answer(evaluator, moves, expected, board_size=5):
    position = Position(board_size)
    for action in moves:
        position.play(action)
    answer = evaluator.evaluate(position.planes(evaluator.input_features)[None], [7.5])
    for field, values in expected.items():
        np.testing.assert_allclose(getattr(answer, field)[0], values, atol=1e-3)
