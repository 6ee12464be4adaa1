import collections
import contextlib
import random
import zlib

import numpy as np
import pytest

from minigo.errors import InputError
from minigo.feature_sets import PLANE_NAMES
from minigo.game import BLACK, WHITE, colour_of_move, from_gtp, to_gtp
from minigo.go.board import MAX_MOVES
from minigo.go.position import IllegalMoveError, Position
from minigo.gtp_client import GtpClient
from tests.helpers import drawn, random_game, require_gnugo


def play(position, vertices):
    for vertex in vertices.split():
        position.play(from_gtp(vertex, position.board_size))


def test_suicide_is_illegal_unless_the_move_captures():
    diagram = """
        . O X . .
        O O X . .
        X X X O O
        . . . O X
        . . . O .
    """
    position = drawn(diagram, BLACK)
    with pytest.raises(IllegalMoveError, match="E1"):
        play(position, "E1")
    play(position, "A5")
    assert position.stones[:2, :2].tolist() == [[BLACK, 0], [0, 0]]


def test_a_ko_can_be_retaken_only_after_the_board_has_changed():
    position = drawn("""
        . X O . .
        X O . O .
        . X O . .
        . . . . .
        . . . . .
    """)
    play(position, "C4")
    with pytest.raises(IllegalMoveError):
        play(position, "B4")
    play(position, "pass pass")
    with pytest.raises(IllegalMoveError):
        play(position, "B4")
    play(position, "A1 E1 B4")
    assert position.stones[1].tolist() == [BLACK, WHITE, 0, WHITE, 0]


def test_superko_forbids_sending_two_and_returning_one():
    position = drawn("""
        . X . X .
        O O X X .
        . . . . .
        . . . . .
        . . . . .
    """)
    play(position, "A5 C5")  # White takes two stones, so this is no simple ko.
    assert position.stones[0].tolist() == [0, 0, WHITE, BLACK, 0]
    with pytest.raises(IllegalMoveError):
        play(position, "B5")


@pytest.mark.parametrize(("size", "seeds", "length"), [(5, 30, 150), (6, 4, 150), (9, 2, 250)])
def test_legal_moves_and_stones_match_the_naive_rules(size, seeds, length):
    objections = collections.Counter()
    for seed in range(seeds):
        for position, naive in random_game(size, seed, length):
            reasons = [naive.objection(point) for point in naive.points]
            assert position.legal_moves().tolist() == [why is None for why in reasons] + [True]
            assert (position.stones == naive.grid(naive.stones)).all()
            objections.update(reasons)
    assert objections["ko"]
    assert objections["suicide"]
    assert objections["superko"] or size > 5


@pytest.mark.parametrize("size", range(7, 20))
def test_every_board_size_matches_the_naive_rules(size):
    for position, naive in random_game(size, seed=size, length=size * size + 60):
        if len(naive.moves) % 60 == 59:
            assert position.legal_moves().tolist() == naive.legal_moves()
            assert (position.planes() == naive.planes()).all()
            assert position.score() == naive.score()


@pytest.mark.parametrize(("size", "seeds", "length"), [(5, 30, 150), (9, 5, 300), (19, 1, 700)])
def test_legal_moves_match_gnu_go(size, seeds, length):
    command = [require_gnugo(), "--mode", "gtp", "--chinese-rules", "--positional-superko"]
    objections = collections.Counter()
    with contextlib.closing(GtpClient(command, "GNU Go", timeout=60)) as engine:
        engine.send(f"boardsize {size}")
        for seed in range(seeds):
            engine.send("clear_board")
            for position, naive in random_game(size, seed, length):
                mover, other = "bw"[:: colour_of_move(len(naive.moves))]
                if naive.moves:
                    engine.send(f"play {other} {to_gtp(naive.moves[-1], size)}")
                theirs = {from_gtp(v, size) for v in engine.send(f"all_legal {mover}").split()}
                ours = position.legal_moves()[:-1]
                assert set(np.flatnonzero(ours)) == theirs
                barred = np.argwhere((ours.reshape(size, size) == 0) & (position.stones == 0))
                objections.update(naive.objection(tuple(point)) for point in barred.tolist())
    assert objections["ko"]
    assert objections["superko"] or size > 5


def test_planes_match_the_naive_ones():
    used = np.zeros(21, bool)
    for seed in range(6):
        for position, naive in random_game(5, seed, 80):
            assert (position.planes() == naive.planes()).all()
            used |= naive.planes().any(axis=(0, 1))
    assert used.all()


@pytest.mark.parametrize(
    ("size", "checksum"), [(9, 0xC1D30113), (11, 0xEFDDF3CC), (12, 0x64D3ED6C), (19, 0x401FC427)]
)
def test_planes_keep_the_values_that_stored_models_learned_from(size, checksum):
    """The checksums are those of the first release. A set of points grows from 11x11 to 12x12."""
    rng, found = random.Random(size), 0
    for _ in range(3):
        position = Position(size)
        while not position.is_over():
            found = zlib.crc32(position.planes().tobytes(), found)
            moves = np.flatnonzero(position.legal_moves()[:-1]).tolist() or [size * size]
            position.play(moves[int(rng.random() * len(moves))])
    assert found == checksum


@pytest.mark.parametrize(("breaker", "works"), [(".", True), ("O", False), ("X", True)])
def test_a_ladder_is_read_across_the_board(breaker, works):
    position = drawn(f"""
        . . . . . . . . .
        . . X X . . . . .
        . X O . . . . . .
        . . . . . . . . .
        . . . . . . . . .
        . . . . . . . . .
        . . . . . . . . .
        . . . . . . {breaker} . .
        . . . . . . . . .
    """)
    planes = np.moveaxis(position.planes(), -1, 0)
    caught, ataris = (
        {
            to_gtp(action, 9)
            for action in np.flatnonzero(planes[PLANE_NAMES["tactical"].index(name)])
        }
        for name in ("opposing_in_ladder", "own_ladder_atari")
    )
    assert (caught, ataris) == (({"C7"}, {"C6"}) if works else (set(), set()))


@pytest.mark.parametrize("name", ["agz", "mlperf07"])
def test_minigos_planes_match_the_naive_ones(name):
    seen = []
    for size, seed in [(5, 0), (5, 1), (9, 2)]:
        for position, naive in random_game(size, seed, 80):
            assert (position.planes(name) == naive.history_planes(name)).all()
            seen.append(position.planes(name).any(axis=(0, 1)))
    assert np.any(seen, axis=0).all()


@pytest.mark.parametrize("size", [4, 20])
def test_board_sizes_out_of_range_are_refused(size):
    with pytest.raises(InputError, match="between 5 and 19"):
        Position(size)


@pytest.mark.parametrize("action", [-1, 26])
def test_actions_off_the_board_are_refused(action):
    with pytest.raises(IllegalMoveError):
        Position(5).play(action)


def test_a_game_cannot_outgrow_its_board_record():
    position = Position(5)
    for _ in range(MAX_MOVES):
        position.play(25)
    with pytest.raises(IllegalMoveError, match="at most"):
        position.play(0)


def test_gtp_vertices():
    assert [to_gtp(action, 9) for action in (0, 8, 72, 81)] == ["A9", "J9", "A1", "pass"]
    assert all(from_gtp(to_gtp(action, 19).swapcase(), 19) == action for action in range(362))
    for vertex in ("I5", "K1", "A0", "A10", "", "5A"):
        with pytest.raises(InputError):
            from_gtp(vertex, 9)
