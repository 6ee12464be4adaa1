"""Passing, resigning, counting and the clock."""

import math

import numpy as np
import pytest

from minigo.evaluator import Prediction
from minigo.play.clock import Clock, TimeControl

# White's stone at B5 is dead, but not inside a pass-alive area.
DEAD_STONE = """
    . . . X O . .
    . . . X O . .
    . O . X O . .
    . . . X O . .
    . . . X O . .
    . . . X O . .
    . . . X O . .
"""
# The same stone is inside one, so the count takes it for dead already.
ENCLOSED = """
    . X . X O . O
    X X X X O O O
    . O . X O . O
    X X X X O O O
    X X X X O O O
    X X X X O O O
    X X X X O O O
"""
SEKI = """
    . O O O . X O
    X X X X X X O
    O O O O O O O
    O . O . O . O
    O O O O O O O
    X X X X X X X
    X . X . X . X
"""


def test_dead_stones_are_found_and_counted(gtp):
    gtp.draw(DEAD_STONE)
    assert gtp("final_status_list dead") == "B5"
    assert len(gtp("final_status_list alive").split()) == 14
    assert gtp("komi 0.5", "final_score") == "B+6.5"
    assert gtp("komi 7", "final_score") == "0"
    assert gtp("clear_board", "final_score") == "W+7"
    gtp.draw(SEKI)
    assert gtp("final_status_list dead") == ""


@pytest.mark.parametrize("readouts", [1, 200])
def test_it_does_not_pass_into_a_loss_that_capturing_avoids(start, readouts):
    gtp = start(readouts=readouts)
    gtp.draw(DEAD_STONE)
    assert gtp("komi 0.5", "play w pass", "genmove b") not in ("pass", "resign")


def test_it_ends_a_won_game(either):
    either.draw(DEAD_STONE.replace(". O . X", ". . . X"))
    assert either("komi 0.5", "play w pass", "genmove b") == "pass"


def test_cleanup_captures_before_it_passes(either):
    either.draw(ENCLOSED)
    moves = [either("komi 0.5", "play w pass", "kgs-genmove_cleanup b") for _ in range(3)]
    assert (sorted(moves[:2]), moves[2]) == (["A5", "C5"], "pass")


def test_it_resigns_a_hopeless_game_unless_told_not_to(start):
    for gtp, resigns in ((start(), True), (start(resign=False), False)):
        gtp.draw(ENCLOSED)
        before = gtp("komi 20", "showboard")
        assert (gtp("genmove b") == "resign") == resigns
        assert not resigns or gtp("showboard") == before
        assert gtp("genmove w") != "resign"


def test_gogui_can_interrupt_a_search(gtp):
    gtp("time_settings 0 100000 1")
    gtp.write("genmove b")
    assert gtp.raw("# interrupt").startswith("= ")


@pytest.mark.parametrize(
    "control",
    [TimeControl(30), TimeControl(5, 10, 25), TimeControl(0, 3, 1), TimeControl(9, 2, 1, True)],
    ids=["sudden death", "Canadian", "per move", "byo-yomi"],
)
def test_a_clock_that_is_never_reported_is_well_used_and_never_overrun(control):
    clock, main, period, stones = (
        Clock(control, lag=0.05),
        control.main,
        control.period,
        control.stones,
    )
    total = 0
    for move in range(90):
        seconds = clock.budget(empty_points=max(10, 81 - 2 * move))
        clock.spend(seconds)
        total, main = total + seconds, main - seconds - 0.01
        if main < 0:
            main, period, stones = 0, period + main, stones - 1
            assert period > 0
            if not stones:
                period, stones = control.period, control.stones
    assert total > 0.8 * (control.main + control.period * (60 // (control.stones or math.inf)))


def test_reports_and_unlimited_time():
    assert Clock(TimeControl.canadian(60, 5, 0), 0.1).budget(81) == math.inf
    byoyomi, canadian = Clock(TimeControl(60, 10, 1, True), 1), Clock(TimeControl(60, 10, 5), 1)
    for clock in (byoyomi, canadian):
        clock.report(9, 3)
    assert (byoyomi.budget(81), canadian.budget(81)) == (8, 2)


class BlackWins:
    input_features = "tactical"

    def evaluate(self, planes, komi):
        value, zeros = planes[:, 0, 0, 12] * np.float32(1.8) - 0.9, np.zeros((len(planes), 50), "f")
        return Prediction(zeros, value, 0 * value, zeros[:, 1:])


def test_on_kgs_it_leaves_dead_stones_to_the_count(start):
    gtp = start(evaluator=BlackWins(), kgs_mode=True)
    gtp.draw(DEAD_STONE)
    assert gtp("komi 0.5", "play w pass", "genmove b") == "pass"
    assert gtp("undo", "kgs-genmove_cleanup b") in ("A5", "B4", "B6", "C5")
    assert gtp("undo", "komi 7.5", "genmove b") != "pass"
