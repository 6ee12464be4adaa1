"""Framing, the board, handicaps and analysis."""

import contextlib
import re

import numpy as np
import pytest

from minigo.architecture import NetworkConfig
from minigo.config import SearchConfig
from minigo.evaluator import Prediction, UniformEvaluator
from minigo.go.position import Position
from minigo.gtp_client import GtpClient
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.search.analysis import Analysis
from tests.helpers import lively_model, require_gnugo, wait_until


def test_framing(gtp):
    gtp.write(
        b"\xef\xbb\xbf7 name\r\n\n  # a comment\n8\tplay\x01 B  e5 # why\n"
        b"nonsense\n9 list_stones BLACK\n"
    )
    assert [gtp.reply() for _ in range(4)] == ["=7 minigo", "=8 ", "? unknown command", "=9 E5"]
    for name in gtp("list_commands").split("\n"):
        assert gtp(f"known_command {name}") == "true"
    assert gtp("known_command _move") == "false"


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("play w E5", "illegal move"),
        ("play w K1", "illegal move"),
        ("play w I1", "illegal move"),
        ("play green A1", "syntax error"),
        ("play w", "syntax error"),
        ("play w A1 A2", "syntax error"),
        (b"play w \xff\xfe\n", "syntax error"),
        ("boardsize 25", "unacceptable size"),
        ("boardsize -9", "unacceptable size"),
        ("boardsize nine", "syntax error"),
        ("komi nan", "syntax error"),
        ("fixed_handicap 2", "board not empty"),
        ("place_free_handicap 2", "board not empty"),
        ("loadsgf /no/such/file", "cannot load file"),
        ("loadsgf /dev/zero", "cannot load file"),
        ("time_settings 1 2", "syntax error"),
        ("kgs-time_settings fischer 1 2", "syntax error"),
        ("final_status_list asleep", "syntax error"),
        ("lz-analyze b 10 ownership true", "unknown option"),
        ("kata-genmove_analyze w avoid w Z9 1", "'Z9' is not a point"),
        ("play w A1" + " " * 200_000 + "quit", "the line is longer"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_gets_an_error_and_changes_nothing(gtp, command, error):
    before = gtp("play b E5", "showboard")
    assert gtp.raw(command).startswith(f"? {error}")
    assert (gtp("showboard"), gtp("get_komi")) == (before, "7.5")


def test_random_commands_agree_with_gnu_go(gtp):
    """Either colour at any time, illegal moves, undo and handicaps."""
    rng = np.random.default_rng(0)
    command = [require_gnugo(), "--mode", "gtp", "--positional-superko"]
    with contextlib.closing(GtpClient(command, "GNU Go", 60)) as client:

        def both(line):
            ours = gtp.raw(line)
            try:
                assert sorted(client.send(line).split()) == sorted(ours[1:].split()), line
            except ValueError:
                assert ours.startswith("?"), line

        for size in (7, 8, 9, 11, 13, 19):  # On 12x12 GNU Go departs from GTP's third line.
            for stones in range(1, 11):
                for line in (f"boardsize {size}", "clear_board", f"fixed_handicap {stones}"):
                    both(line)
        for line in ("boardsize 5", "clear_board", "set_free_handicap B2 D4", "undo"):
            both(line)
        for _ in range(400):
            vertex = f"{rng.choice(list('ABCDE'))}{rng.integers(1, 6)}"
            both("undo" if rng.random() < 0.2 else f"play {rng.choice(['b', 'w'])} {vertex}")
            both(f"list_stones {rng.choice(['black', 'white'])}")


def test_free_handicap(gtp):
    for bad in ("A1", "A1 A1", "A1 pass"):
        assert gtp.raw(f"set_free_handicap {bad}") == "? bad vertex list"
    chosen = gtp("place_free_handicap 12").split()
    assert sorted(chosen) == sorted(gtp("list_stones b").split())
    assert len(chosen) == 12
    assert gtp.raw("undo") == "? cannot undo"
    assert gtp("final_score") == "B+73.5"
    assert gtp("kgs-rules chinese", "final_score") == "B+61.5"


def test_loadsgf(gtp, tmp_path):
    path = tmp_path / "é game.sgf"
    path.write_text("(;SZ[7]KM[3]AB[aa][bb];W[cc];B[dd];W[ee])")
    assert gtp(f"loadsgf {path}") == "black"
    assert gtp(f"loadsgf {path} 2") == "black"
    assert (gtp("list_stones w"), gtp("list_stones b"), gtp("get_komi")) == ("C5", "A7 B6", "3")
    assert gtp("undo", "list_stones w") == ""
    path.write_text("(;SZ[9];B[aa];W[aa])")
    assert gtp.raw(f"loadsgf {path}") == "? cannot load file"
    assert gtp("list_stones b") == "A7 B6"


def test_loadsgf_keeps_the_komi_that_a_file_lacks_and_places_its_handicap(gtp, tmp_path):
    path = tmp_path / "game.sgf"
    path.write_text("(;SZ[9];B[ee];W[cc])")
    assert gtp("komi 7.5", f"loadsgf {path}", "get_komi") == "7.5"
    path.write_text("(;SZ[19]KM[0.5]HA[2])")
    assert gtp(f"loadsgf {path}") == "white"
    assert (gtp("list_stones b"), gtp("get_komi")) == ("Q16 D4", "0.5")


def test_only_minigos_architecture_has_a_fixed_size(start):
    fixed, free = start(NetworkConfig("minigo", "agz", trunk_layers=1)), start()
    assert fixed.raw("boardsize 19") == "? unacceptable size"
    assert re.fullmatch(r"[A-J]\d|pass", fixed("boardsize 9", "genmove b"))
    assert re.fullmatch(r"[A-T]\d+|pass", free("boardsize 19", "komi -20.25", "genmove w"))


def analyse(gtp, command):
    """The candidates' words after a search of a fixed length, which no clock can change."""
    *_, report, _ = gtp(command).split("\n")
    gtp("undo")
    return [part.split(" ") for part in report.removeprefix("info ").split(" info ")]


def test_analysis_keeps_to_its_options(either):
    allowed = analyse(either, "lz-genmove_analyze b 1 allow b A1,B2 1")
    assert {move[1] for move in allowed} == {"A1", "B2"}
    assert len(analyse(either, "lz-genmove_analyze interval 1 minmoves 82 avoid b E5,pass 1")) == 80
    assert len(analyse(either, "kata-genmove_analyze 1 maxmoves 3")) == 3
    (move,) = analyse(either, "lz-genmove_analyze 20 allow b A1 1 allow w B2,C3 2")
    assert move[move.index("pv") + 1 :][:2] in (["A1", "B2"], ["A1", "C3"])


def test_an_endless_analysis_keeps_to_its_options_too_and_plays_nothing(either):
    either.write("lz-analyze b 1 allow b A1 1")
    assert either.line() == "="
    assert re.findall(r"move (\w+)", either.line()) == ["A1"]
    either.raw("")
    assert either("list_stones b") == ""


class StoneOwner:
    """Each stone owns its point, and the mover leads by the komi."""

    input_features = "tactical"

    def evaluate(self, planes, komi):
        owners = (planes[..., 1] - planes[..., 5].astype(np.float32)).reshape(len(planes), -1)
        komi = np.array(komi, np.float32)
        return Prediction(np.pad(0 * owners, [(0, 0), (0, 1)]), np.tanh(komi / 10), komi, owners)


@pytest.mark.parametrize(("colour", "side"), [("b", 1), ("w", -1)])
def test_kata_figures_are_the_movers(start, colour, side):
    gtp = start(evaluator=StoneOwner())
    gtp("play b B9", "play w C2")
    endless = "avoid b pass 99 avoid w pass 99"  # A finished game would have a value of its own.
    command = f"kata-genmove_analyze {colour} ownership true rootInfo true {endless}"
    *_, last = moves = analyse(gtp, command)
    owners = np.array(last[last.index("ownership") + 1 :], float).reshape(9, 9) * side
    assert (owners[0, 1], owners[7, 2]) == pytest.approx((1, -1), abs=0.01)
    assert last.index("pv") < last.index("rootInfo") < last.index("ownership")
    best = dict(zip(moves[0][::2], moves[0][1::2], strict=False))
    assert float(best["scoreLead"]) == pytest.approx(-7.5 * side, abs=0.5)
    assert float(best["winrate"]) == pytest.approx((1 - side * np.tanh(0.75)) / 2, abs=0.02)
    assert float(best["lcb"]) < float(best["winrate"])


def test_the_tree_is_kept_from_move_to_move(either):
    def root_visits():
        *_, report, _ = either("kata-genmove_analyze rootInfo true").split("\n")
        return int(re.search(r"rootInfo visits (\d+)", report)[1])

    assert root_visits() == 65
    assert root_visits() > 64
    assert either("undo", "undo") == ""
    assert root_visits() == 65


class Counter(UniformEvaluator):
    positions = 0

    def evaluate(self, planes, komi=None):
        self.positions += len(planes)
        return super().evaluate(planes, komi)


@pytest.mark.parametrize("threads", [1, 2])
def test_it_ponders_until_the_opponent_moves_and_keeps_what_it_found(start, threads):
    network = Counter()
    gtp = start(evaluator=network, readouts=1, ponder=True, search_threads=threads)
    gtp("boardsize 5", "genmove b", "time_left b 0 0")
    wait_until(lambda: network.positions > 3000)
    reply = "A1" if gtp("list_stones b") != "A1" else "A2"
    gtp(f"play w {reply}")
    seen = network.positions
    gtp("name")
    assert network.positions == seen
    report = gtp("kata-genmove_analyze b rootInfo true")
    assert int(re.search(r"rootInfo visits (\d+)", report)[1]) > 20


def test_it_does_not_ponder_unasked(start):
    network = Counter()
    gtp = start(evaluator=network, readouts=10)
    gtp("genmove b", "time_left b 0 0", "name")
    assert network.positions == 11


def test_an_endless_analysis_stays_in_its_memory():
    rng, position = np.random.default_rng(0), Position(5, 0.5)
    analysis = Analysis(CpuEvaluator(lively_model()), SearchConfig(), 5, 1 << 16, rng)
    analysis.start(position)
    while analysis.readouts < 20_000:
        analysis.think()
    assert analysis._tree.nodes.nbytes + analysis._tree.prior.nbytes <= 1 << 16
    assert sum(analysis.visits()) == analysis.readouts == analysis.root().visits - 1
    for action in analysis.candidates()[0].line:
        position.play(action)


def test_each_board_is_prepared_once_and_only_an_untrained_one_is_warned_of(start):
    prepared, warnings = [], []
    gtp = start(hooks={"prepare": prepared.append, "warn": warnings.append, "trained_on": (9, 19)})
    gtp("boardsize 19", "boardsize 13", "boardsize 19", "boardsize 13")
    assert prepared == [9, 19, 13]
    (warning,) = warnings
    assert "trained on 9x9 and 19x19 and not on 13x13" in warning
