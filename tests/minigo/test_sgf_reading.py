import csv
import dataclasses
import re

import numpy as np
import pytest
from sgfmill import sgf as sgfmill

from minigo import sgf
from minigo.errors import InputError
from minigo.game import BLACK, WHITE, to_gtp
from minigo.go.record import Move, Result
from minigo.sgf import reading, syntax, values
from tests.helpers import replay_sgf, shared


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
        *[(text, False, 5.5) for text in ("5½", "五目半", "2¾", "二又四分之三子")],
        *[("逆コミ5目半", False, -5.5), ("十五目半", False, 15.5)],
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
        *[("黑185子胜", (BLACK, None)), ("W+2 stones", (WHITE, 4)), ("W+2½", (WHITE, 2.5))],
        *[
            (text, (WHITE, None))
            for text in ("W+0.02", "W+0.03", "W+T 30", "W+2:30", "白胜 2020年")
        ],
        *[(text, (BLACK, None)) for text in ("B+, crashed in his 126th move", "B+126th move")],
        *[(text, (BLACK, 3.5)) for text in ("B+3.5pts", "B+ 3.5, 250 moves", "黒番3目半勝ち")],
    ],
)
def test_result(text, result):
    assert values.result(text) == (result and Result(*result))


def test_handicaps_and_setup():
    told = one("(;SZ[9]HA[2]AB[cg][gc];W[ee])").final_position()
    assert (one("(;SZ[9]HA[2];W[ee])").final_position().stones == told.stones).all()
    for rest in ("", "PL[W]"):
        unplayed = one(f"(;HA[2]{rest})").final_position()
        assert [to_gtp(x, 19) for x in np.flatnonzero(unplayed.stones)] == ["Q16", "D4"]
        assert unplayed.to_play == WHITE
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
        ("(;C[a]?;B[aa])", "not SGF at"),
        ("(;B[aa]b];W[bb])", "not SGF at"),
        ("(;B[ee];W[cc]);B[gg];W[aa])", "follows a closing bracket"),
        ("(;B[ee](;W[aa]);W[cc];B[gg])", "follows a closing bracket"),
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


def test_a_game_that_is_cut_anywhere_never_takes_the_next_with_it():
    cut = b"(;GM[1]FF[4]SZ[9]KM[0.5]RE[W+R];B[ab];W[bb]C[good \\] game :)](;B[cc])(;B[dd]))"
    whole = b"(;GM[1]FF[4]SZ[9]KM[6.5]RE[B+2.5];B[ee];W[cc];B[gg];W[cg])"
    for length in range(2, len(cut)):
        for gap in (b"", b"\n"):
            lost, *kept = reading.read(cut[:length] + gap + whole * 2)
            assert isinstance(lost, InputError), cut[:length]
            assert kept == [one(whole)] * 2, cut[:length]


@pytest.mark.parametrize(
    "comment",
    [
        "Player [3d]: hi",
        "a [1k]: x\nb [2d]; y [sic] (so) z",
        "[x]",
        "a]b]c",
        "try (;B[aa], then",
        "nice (says bob [3k]) indeed",
        "(bob [3k])",
    ],
)
def test_a_bracket_without_its_backslash_stays_in_the_comment(comment):
    record = one(f"(;SZ[9]PB[A [3d]]KM[6.5];B[ee]C[{comment}];W[cc]C[{comment}]\n---\n)")
    assert record.comments == (comment, comment)
    assert (record.players[0], record.komi, len(record.moves)) == ("A [3d]", 6.5, 2)


@pytest.mark.parametrize("root", ["EV[Cup (game 2; final)]SZ[9]", "PB[a]PW[b]", "C[hi]\nKM[6.5]"])
def test_the_games_after_a_cut_one_are_found_whatever_their_roots_hold(root):
    game = f"(;{root};B[dd];W[ff])\n"
    lost, *kept = reading.read((game.replace("])\n", "]\n") + game * 3).encode())
    assert (str(lost), kept) == ("it is cut short", [one(game)] * 3)


@pytest.mark.parametrize(
    ("text", "declared", "real"),
    [("C:\\games\\", "UTF-8", "utf-8"), ("山下能", "UTF-8", "cp932"), ("黒", "GB2312", "utf-8")],
)
def test_a_text_that_loses_its_bracket_takes_no_property_or_move_with_it(text, declared, real):
    game = f"(;CA[{declared}]PB[{text}]SZ[9]PW[{text}]KM[6.5];B[ee]C[{text}];W[cc];B[gg])"
    record = one(game.encode(real))
    assert (record.board_size, record.komi, len(record.moves)) == (9, 6.5, 3)


def test_many_cut_games_do_not_each_search_the_whole_file(monkeypatch):
    searches, search = [], syntax._next_game
    monkeypatch.setattr(syntax, "_next_game", lambda *where: searches.append(1) or search(*where))
    assert len(list(reading.read(b"(;EV[a(;EV[b]" * 100))) > 100
    assert len(searches) < 3


def test_valid_trees_are_split_as_sgfmill_splits_them():
    rng, letters = np.random.default_rng(0), [*"[]()\\;: -\nB", "(;GM[1]", ";W[aa]", "é"]
    for _ in range(200):
        game = sgfmill.Sgf_game(9)
        nodes = [game.get_root()]
        for _ in range(rng.integers(1, 12)):
            nodes.append(nodes[rng.integers(len(nodes))].new_child())
            nodes[-1].set("C", "".join(rng.choice(letters, rng.integers(8))))
        (parsed,) = syntax.games(game.serialise())
        theirs, waiting = [], [game.get_root()]
        while waiting:
            theirs.append(waiting.pop())
            waiting += list(theirs[-1])[::-1]
        assert parsed.parents[1:] == [theirs.index(node.parent) for node in theirs[1:]]
        assert [x["C"] for x in parsed.nodes[1:]] == [[x.get_raw("C").decode()] for x in theirs[1:]]
        assert len(parsed.main_line) == len(game.get_main_sequence())


@pytest.mark.parametrize(
    ("facts", "komi"),
    [
        ("HA[0]RU[Japanese]RE[B+2.5]AP[foxwq]", 6.5),
        ("HA[0]RU[Japanese]RE[W+0.5]AP[another]", 6.5),
        ("RU[Chinese]RE[W+4.25]AP[foxwq]", 7.5),
        ("HA[2]AB[dp][pd]RU[Japanese]RE[W+3.5]", 0.5),
        ("RU[Japanese]RE[B+2]", 0),
        ("RU[Japanese]RE[B+R]", 0),
        ("RU[Chinese]RE[B+2.5]", 0),  # Those may be stones, and so five points.
    ],
)
def test_a_komi_of_0_is_corrected_only_where_the_result_rules_it_out(facts, komi):
    record = one(f"(;KM[0]{facts};B[dd])")
    assert (record.komi, len(record.notes)) == (komi, int(komi > 0))


@pytest.mark.parametrize(
    ("encoding", "black", "white", "result"),
    [
        ("euc_kr", "흑돌", "백돌", "흑 3집반 승"),
        ("gbk", "黑方棋手", "白方棋手", "黑胜3目半"),
        ("big5", "黑方棋手", "白方棋手", "黑勝3目半"),
        ("shift_jis", "黒の代表", "白の代表", "黒3目半勝ち"),
        ("cp1251", "Чёрные", "Белые", "B+3.5"),
    ],
)
def test_the_moves_of_a_long_game_do_not_hide_its_encoding(encoding, black, white, result):
    text = f"(;GM[1]PB[{black}]PW[{white}]RE[{result}]{';B[pd]BL[30];W[dp]' * 150})"
    record = one(text.encode(encoding))
    assert (record.players, record.result) == ((black, white), (BLACK, 3.5))


def test_a_declared_encoding_is_believed():
    assert one("(;CA[KOI8-R]PB[Чёрные])".encode("koi8-r")).players[0] == "Чёрные"
    assert one("(;CA[ISO-8859-7]PB[λ])".encode("iso8859-7")).players[0] == "λ"
    assert one("(;CA[no-such]PB[é])").players[0] == "é"


def test_the_known_faulty_files_read_as_they_should():
    folder = shared("faults") / "sgf"

    def found(name):
        return reading.first_game(folder / f"{name}.sgf")

    lost, kept = reading.read_file(folder / "cut-in-comment.sgf")
    assert (str(lost), len(kept.moves), kept.result.winner) == ("it is cut short", 4, BLACK)
    assert len(found("bracket-in-comment").moves) == len(found("dashes").moves) == 2
    assert found("fox-km0").komi == 6.5
    assert found("fox-timeout").result == (WHITE, None)
    assert found("result-in-words").result == (BLACK, None)
    assert found("korean-no-ca").result == (BLACK, 3.5)
    assert np.count_nonzero(found("handicap-no-moves").final_position().stones) == 2
