"""Wrong numbers from Python callers are refused before they reach a kernel."""

import numpy as np
import pytest

import minigo
from minigo import InputError, Position

NO_COLOURS = [2, 10**9, 10**30, 0.5, None, "b", float("nan"), [1, 1]]
NO_NUMBERS = [None, "many", float("nan"), float("inf"), 1e300, [1, 2]]
NO_POINTS = [3.7, -1, 26, None, "a1", float("inf")]
CALLS = [
    *((lambda p, x: p.give_turn(x), x) for x in [*NO_COLOURS, 0]),
    *((lambda p, x: p.set_up({1: 1}, x), x) for x in [*NO_COLOURS, 0]),
    *((lambda p, x: p.set_up({1: 1, 0: x}, 1), x) for x in NO_COLOURS),
    *((lambda p, x: p.set_up({x: 1}, 1), x) for x in [*NO_POINTS, 25]),
    *((lambda p, x: p.neighbours([x]), x) for x in [*NO_POINTS, 25]),
    *((lambda p, x: p.play(x), x) for x in NO_POINTS),
    *((lambda p, x: Position(5, komi=x), x) for x in NO_NUMBERS),
    *((lambda p, x: Position(x), x) for x in [*NO_NUMBERS, 5.5, 4]),
    *((lambda p, x: Position(5, max_moves=x), x) for x in [-1, 2.5, "many"]),
]


def test_a_position_refuses_them_and_stays_as_it_was():
    position = Position(5)
    position.play(12)
    before = position.board.tobytes()
    for call, value in CALLS:
        with pytest.raises(InputError):
            call(position, value)
        assert position.board.tobytes() == before, value


def test_whole_numbers_of_any_type_are_taken():
    position = Position(np.int64(5), komi=np.float32(0.5))
    position.play(3.0)
    position.set_up({np.int16(4): np.int8(-1)}, 1.0)
    assert (position.stones[0].tolist(), position.to_play) == ([0, 0, 0, 1, -1], 1)


def test_an_evaluator_takes_only_planes_of_0_and_1_and_finite_komi(model):
    evaluator, planes = minigo.load_model(model), Position(5).planes()[None]
    for wrong in (planes * 0.99, planes * 255, planes * 256.0, -planes.astype(int), None, "planes"):
        with pytest.raises(InputError, match="only 0 and 1"):
            evaluator.evaluate(wrong)
    for komi in ([None], [np.inf], [1e300], ["a"], [[1], 2]):
        with pytest.raises(InputError, match="finite numbers"):
            evaluator.evaluate(planes, komi)
    for wrong in (np.nan, np.inf, -np.inf):  # in the form that search gives it
        with pytest.raises(InputError, match="finite numbers"):
            evaluator.evaluate(planes.repeat(3, axis=0), np.float32([7, wrong, -7]))
    for same in (planes.astype(bool), planes.astype(float), planes.tolist()):
        assert evaluator.evaluate(same, [7]).value == evaluator.evaluate(planes, [7.0]).value
