import csv
import dataclasses
import re

import numpy as np
import pytest
from sgfmill import sgf as sgfmill

from minigo import sgf
from minigo.errors import InputError
from minigo.game import BLACK, WHITE
from minigo.go.record import Move, Result
from minigo.sgf import reading, values
from preprocessing import shards
from tests.helpers import play_games, replay_sgf, shared


def one(text):
    (record,) = reading.read(text if isinstance(text, bytes) else text.encode())
    if isinstance(record, InputError):
        raise record
    return record


def test_real_files_read_as_their_table_says():
    folder = shared("sgf")
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        record = list(reading.read_file(folder / row["file"]))[int(row["game"]) - 1]
        stones, result = record.final_position().stones, "none"
        if record.result:
            margin = "R" if record.result.margin is None else f"{record.result.margin:g}"
            result = f"{'B' if record.result.winner == BLACK else 'W'}+{margin}"
        found = {
            "board_size": record.board_size,
            "komi": "none" if record.komi is None else f"{record.komi:g}",
            "handicap_stones": record.handicap,
            "main_line_moves": len(record.moves),
            "of_which_passes": sum(move.action == stones.size for move in record.moves),
            "result": result,
            "final_black_stones": (stones == BLACK).sum(),
            "final_white_stones": (stones == WHITE).sum(),
        }
        assert {k: str(x) for k, x in found.items()} == {k: row[k] for k in found}, row["file"]


def test_our_own_games_come_back_as_sgfmill_reads_them(games):
    for played in games:
        data = sgf.dumps(played.game)
        record, (_, board, actions) = one(data), replay_sgf(data)
        assert [move.action for move in record.moves] == actions
        assert record.result == (played.game.winner, abs(played.game.score))
        assert np.count_nonzero(record.final_position().stones) == len(board.list_occupied_points())


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("encoding", "name", "result"),
    [
        ("Shift_JIS", "代表", "白3目半勝ち"),  # The name ends in the byte of a backslash,
        ("Shift_JIS", "ゾゾ;", "W+3.5"),  # and these hold that of a bracket.
        ("Big5", "許功", "W+3.5"),
        ("GBK", "乗乚", "白胜1又3/4子"),
        ("EUC-KR", "흑", "W+3.5"),
        ("ISO8859_1", "café", "W+3.5"),  # In a two-byte encoding the é would take the bracket.
        ("UTF-8", "a\\] (;B[aa\\]) \\\\", "백 3집반 승"),
        ("UTF-16", "é", "W+3.5"),
        ("utf-8-sig", "é", "W+3.5"),
    ],
)
def test_any_encoding_reads_alike(encoding, name, result, declared):
    label = f"CA[{encoding}]" * declared
    text = f"(;PB[{name}]KM[6.5]{label}SZ[9]RE[{result}]\r\n;B[aa]C[{name}];W[bb])\r\n"
    found, plain = one(text.encode(encoding)), one("(;KM[6.5]SZ[9]RE[W+3.5];B[aa];W[bb])")
    assert dataclasses.replace(found, players=("", ""), comments=("", "")) == plain
    if declared:  # Otherwise the encoding is a guess.
        assert found.players == found.comments == (re.sub(r"\\(.)", r"\1", name), "")


def test_each_game_of_a_collection_has_its_own_encoding_and_fate():
    parts = [
        b"From: somebody (a friend)\n",
        "(;GM[1]SZ[9]PB[代表]KM[1];B[aa])".encode("cp932"),
        b"(;GM[1]SZ[9]KM[2];B[aa](;W[bb]",
        "(;GM[1]CA[UTF-8]SZ[9]PB[é]KM[3];B[aa])".encode("latin-1"),
        b"(;GM[1]SZ[9]KM[4];B[zz])",
        "\ufeff(SZ[9]PB[代表]KM[5];B[aa])\x1a".encode(),
    ]
    found = [getattr(each, "komi", str(each)) for each in reading.read(b"".join(parts))]
    assert found == [1, "it is cut short", 3, "'zz' is not a point on its 9x9 board", 5]


@pytest.mark.parametrize(
    "text",
    [
        "(;SZ[9];B[ab];W[];B[cc])",
        "(;FileFormat[1]SiZe[9]Black[ab];White[tt];Black[cc])",
        "(;SZ[9:9]AP[a]AP[b];B[ab](;W[](;B[cc])(;B[dd];W[ee]))(;W[ff]))",
        "( ; SZ [ 9 ] ; B [AB] ; C[no move] ; W[pass] ; B[cc]PL[W] )",
        "(;SZ[9]" + "(;C[x]" * 5000 + ";B[ab];W[];B[cc]" + ")" * 5001,
    ],
    ids=["plain", "old names", "variations", "spaces", "deep"],
)
def test_the_main_line_is_found(text):
    assert one(text).moves == [Move(BLACK, 9), Move(WHITE, 81), Move(BLACK, 20)]


@pytest.mark.parametrize(
    ("text", "fox", "komi"),
    [
        *[("6.5", False, 6.5), ("6,5", False, 6.5), ("-1.50", False, -1.5), ("", False, None)],
        *[("375", True, 7.5), ("650", True, 6.5), ("50", True, 0.5), ("7.5", True, 7.5)],
        *[("750", False, 7.5), ("50", False, 50), ("3.75", False, 7.5), ("黒６目半", False, 6.5)],
    ],
)
def test_komi(text, fox, komi):
    assert values.komi(text, fox) == komi


@pytest.mark.parametrize(
    ("text", "result"),
    [
        *[
            (text, (BLACK, None))
            for text in ("B+R", "b+resign", "B+T", "B+", "黑中盘胜", "흑 불계승")
        ],
        *[(text, (WHITE, 0.5)) for text in ("W+0.50", "W+.5", "W+0.25", "白半目勝ち", "白胜1/4子")],
        *[(text, None) for text in ("", "?", "Void", "Both lost", "打掛")],
        ("257手完, 黒中押し勝ち", (BLACK, None)),
        ("White wins by 12,5 points", (WHITE, 12.5)),
        ("B+R (212 moves)", (BLACK, None)),
        ("Jigo", (0, 0)),
    ],
)
def test_result(text, result):
    assert values.result(text) == (result and Result(*result))


def test_handicaps_and_setup():
    told = one("(;SZ[9]HA[2]AB[cg][gc];W[ee])").final_position()
    assert (one("(;SZ[9]HA[2];W[ee])").final_position().stones == told.stones).all()
    played = one("(;SZ[9]HA[2];B[cg];B[gc];W[ee])").final_position()
    assert (played.stones == told.stones).all()
    assert one("(;SZ[9]AB[aa][bb])").final_position().to_play == WHITE
    edited = one("(;SZ[9]AB[aa:bc]AW[ii];B[ee];AE[aa][ii]PL[B])").final_position()
    assert (edited.stones.sum(), edited.to_play) == (6, BLACK)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "no SGF game"),
        ("(\0;\0)\0", "no SGF game"),
        ("(;GM[2])", "not Go"),
        ("(;SZ[21])", "not a square"),
        ("(;SZ[9:13])", "not a square"),
        ("(;KM[lots])", "not a number"),
        ("(;SZ[5];B[aa];W[aa])", "move 2: A5 is illegal"),
        ("(;SZ[5]AB[aa]AW[ab][ba])", "without a liberty"),
        ("(;SZ[5]HA[9];W[aa])", "where its 9 handicap"),
        ("(;C[a]b]c];B[aa])", "not SGF at"),
        ("(;[aa])", "has no name"),
        ("(;" + ";B[]" * 3000 + ")", "more than 2,048 moves"),
        ("(;" * 20_000 + ")" * 20_000, "nest more than"),
        ("(;" + "C[words]" * 400_000 + ")", "within 2 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_game_has_its_reason(text, reason):
    with pytest.raises(InputError, match=reason):
        one(text).final_position()


def test_damage_never_crashes_the_reader():
    rng = np.random.default_rng(0)
    game = b"(;GM[1]SZ[9]CA[sjis]KM[6.5]HA[2]RE[B+1]AB[aa:bb]PL[W];W[cc](;B[dd]C[\x95\\])(;B[]))"
    good = 0
    for _ in range(1500):
        data = bytearray(game * 2)
        for at in rng.integers(len(data), size=3):
            data[at] = rng.choice(list(b"()[];:\\BW09a \x00\xff"))
        for record in reading.read(bytes(data)):
            try:
                good += not isinstance(record, InputError) and bool(record.final_position())
            except InputError:
                continue
    assert good > 300


def test_import_writes_what_self_play_would(commands, tmp_path):
    (played,) = play_games(1, 7)
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.SGF").write_bytes(sgf.dumps(played.game))
    result = commands.json("import_sgf", tmp_path / "in", f"--output_dir={tmp_path / 'out'}")
    (path,) = (tmp_path / "out").iterdir()
    examples = shards.read(path).examples
    assert (result["games"], result["positions"]) == (1, len(played.game.moves))
    assert (examples.planes[played.move_numbers] == played.planes).all()
    assert examples.policy.argmax(1).tolist() == list(played.game.moves)
    assert examples.score[:2].tolist() == [played.game.score, -played.game.score]
    assert sgfmill.Sgf_game.from_bytes(sgf.dumps(played.game)).get_komi() == examples.komi[1]


def test_import_skips_bad_games_and_weighs_only_what_is_known(commands, tmp_path):
    games = [
        "(;SZ[5]KM[0.5]RE[W+R]AB[bb][dd];W[cc];W[cb])",
        "(;SZ[5];B[cc];W[cc])",
        "(;SZ[5];B[cc])",
        "(;SZ[9];B[cc])",
        "(;SZ[5]RE[B+2.5];B[cc])",
    ]
    source, folder = tmp_path / "all.sgf", tmp_path / "out"
    source.write_text("\n".join(games))
    for _ in range(2):
        result = commands.json("import_sgf", source, f"--output_dir={folder}")
    assert result == {"games": 3, "positions": 4, "skipped": 2}
    illegal, other_board = commands.err.splitlines()
    assert "all.sgf, game 2: move 2: C3 is illegal" in illegal
    assert "--board_size=9" in other_board
    (path,) = folder.iterdir()
    examples = shards.read(path).examples
    assert examples.value.tolist() == [1, 1, 0, 1]
    assert examples.value_weight.tolist() == [1, 1, 0, 1]
    assert examples.score_weight.tolist() == [0, 0, 0, 1]
    assert (examples.policy_weight.all(), examples.ownership_weight.any()) == (True, False)
    assert commands.json("train", folder, "--preset=tiny", "--steps_to_train=1")["steps"] == 1
    with open(source, "wb") as file:
        file.truncate(reading.MAX_FILE_BYTES + 1)
    assert "larger than 64 MiB" in commands.refusal("import_sgf", source, f"--output_dir={folder}")
