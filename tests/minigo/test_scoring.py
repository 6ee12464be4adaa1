import numpy as np
import pytest

from minigo.game import BLACK, WHITE, Game
from minigo.go import scoring
from tests.helpers import drawn, random_game
from tests.reference.go import NaiveGame

SPLIT = """
    . . X O .
    . . X O .
    . . X O .
    . . X O .
    . . X O .
"""


@pytest.mark.parametrize(("komi", "result"), [(0.5, "B+4.5"), (5, "0"), (7.5, "W+2.5")])
def test_area_scoring_with_komi(komi, result):
    assert Game(5, komi, (), drawn(SPLIT, komi=komi).score()).result == result


def test_open_territory_is_not_pass_alive():
    position = drawn(SPLIT)
    assert not position.pass_alive().any()
    assert not position.is_over()


def test_stones_in_pass_alive_territory_are_dead_and_the_game_is_over():
    position = drawn("""
        . X X O .
        X X X O O
        O X O O .
        . X O O O
        X X O . O
    """)
    assert position.pass_alive()[2].tolist() == [BLACK, BLACK, WHITE, WHITE, WHITE]
    assert position.score() == 12 - 13
    assert position.is_over()


def test_a_false_eye_does_not_make_life():
    position = drawn("""
        . X . X .
        X X X O .
        O O O O .
        . . . . .
        . . . . .
    """)
    assert not position.pass_alive().any()


@pytest.mark.parametrize(("size", "seeds"), [(5, 20), (7, 3), (9, 1)])
def test_pass_alive_areas_and_ownership_match_the_naive_ones(size, seeds):
    dead_stones = 0
    for seed in range(seeds):
        for position, naive in random_game(size, seed, 2 * size * size, fill_eyes=False):
            areas = {point: side for side in (BLACK, WHITE) for point in naive.pass_alive(side)}
            assert (position.pass_alive() == naive.grid(areas)).all()
            assert (scoring.ownership(position.board) == naive.ownership().ravel()).all()
            dead_stones += (position.pass_alive() * position.stones == -1).sum()
    assert dead_stones


def test_pass_alive_stones_are_those_that_no_sequence_of_moves_captures():
    outcomes = set()
    for seed in range(30):
        for position, naive in random_game(5, seed, 50, fill_eyes=False):
            for colour in (BLACK, WHITE):
                own = position.stones == colour
                alive = own & (position.pass_alive() == colour)
                if alive.sum() >= 17 or (own.sum() >= 15 and not alive.any()):
                    # Few enough other points to try every sequence.
                    assert set(map(tuple, np.argwhere(alive))) == naive.uncapturable(colour)
                    outcomes.add((bool(alive.any()), bool((own & ~alive).any())))
    assert {(True, False), (False, True)} <= outcomes


def test_a_stone_beside_a_living_group_can_still_be_captured():
    position = drawn("""
        . X . X X
        X X X X X
        X X X X X
        X X X . .
        X X . . X
    """)
    stones = dict.fromkeys(map(tuple, np.argwhere(position.stones).tolist()), BLACK)
    alive = (position.pass_alive() == BLACK) & (position.stones == BLACK)
    assert set(map(tuple, np.argwhere(alive))) == NaiveGame(5, stones=stones).uncapturable(BLACK)
    assert not alive[4, 4]


def test_the_shortcut_for_open_boards_never_hides_an_end():
    ends = 0
    for seed in range(12):
        for position, _ in random_game(5 + seed % 2, seed, 49, fill_eyes=False):
            if position.board.passes < 2:
                assert position.is_over() == position.pass_alive().all()
                ends += position.is_over()
    assert ends
