"""Whole games between the real engine and GNU Go."""

import contextlib
import shlex
import time

from minigo.gtp_client import GtpClient
from tests.gtp.conftest import PROGRAM, nine, process
from tests.helpers import require_gnugo

__all__ = ["nine", "process"]  # fixtures


def test_whole_games_against_gnu_go_finish(commands, nine):
    require_gnugo()
    engine = shlex.join([str(PROGRAM), "gtp", f"--load_file={nine}", "--num_readouts=30"])
    match = ("--board_size=7", "--num_evaluation_games=2", "--workers=1")
    assert commands.json("evaluate", f"gtp:{engine}", "gnugo:0", *match)["games"] == 2


def test_thirty_seconds_of_sudden_death_are_enough(process):
    ours, left, passes = process("--noresign"), 30.0, 0
    command = [require_gnugo(), "--mode", "gtp", "--level", "0", "--never-resign", "--seed", "1"]
    rules = ["--chinese-rules", "--capture-all-dead", "--positional-superko"]
    with contextlib.closing(GtpClient([*command, *rules], "GNU Go", 60)) as gnugo:
        for line in ("boardsize 9", "clear_board", "komi 7.5"):
            ours(line)
            gnugo.send(line)
        ours("time_settings 30 0 0")  # It is never told the time left.
        while passes < 2:
            started = time.monotonic()
            move = ours("genmove b")
            left -= time.monotonic() - started
            gnugo.send(f"play b {move}")
            answer = gnugo.send("genmove w")
            ours(f"play w {answer}")
            passes = (move == "pass") + (answer.lower() == "pass")
    assert 0 < left < 27
