"""Each rule set's legal moves and counts, and the ways of naming it."""

import contextlib
import json

import numpy as np
import pytest
from sgfmill import sgf

from minigo import rule_sets
from minigo.game import from_gtp, to_gtp
from minigo.go import board as go
from minigo.go import final_count
from minigo.go.position import IllegalMoveError, Position
from minigo.gtp_client import GtpClient
from minigo.play.current_game import CurrentGame
from minigo.play.search_terms import for_search
from tests.helpers import drawn, require_gnugo

GNU_GO_OPTIONS = {
    "chinese": "--chinese-rules --positional-superko",
    "japanese": "--japanese-rules --simple-ko",
    "aga": "--chinese-rules --situational-superko",
    "new-zealand": "--chinese-rules --situational-superko --allow-suicide",
    "tromp-taylor": "--chinese-rules --positional-superko --allow-suicide",
}
# Black gives two stones and takes one back, which repeats the position with the other side to play.
SEND_TWO = "AW[ah][bh]AB[ch][di][dh][bi];B[ai];W[ci];B[bi]"


def gnu_go(name):
    command = [require_gnugo(), "--mode", "gtp", *GNU_GO_OPTIONS[name].split()]
    return contextlib.closing(GtpClient(command, "GNU Go", 60))


def colour(position):
    return "b" if position.to_play > 0 else "w"


@pytest.mark.parametrize("name", GNU_GO_OPTIONS)
def test_legal_moves_agree_with_gnu_go(name):
    """Moves keep to one corner, where repeats and suicides are frequent."""
    rng, corner, differed = np.random.default_rng(1), [0, 1, 2, 5, 6, 7], 0
    walls = dict.fromkeys([3, 8, 12], 1) | dict.fromkeys([10, 11], -1)
    with gnu_go(name) as client:
        for _ in range(12):
            position = Position(5, max_moves=go.MAX_MOVES)
            position.rules = rule_sets.NAMED[name]
            client.send("boardsize 5")
            for point, stone in walls.items():
                position.give_turn(stone)
                client.send(f"play {colour(position)} {to_gtp(point, 5)}")
                position.play(point)
            for _ in range(60):
                legal = position.legal_moves()
                theirs = client.send(f"all_legal {colour(position)}").split()
                assert sorted(from_gtp(x, 5) for x in theirs) == np.flatnonzero(legal[:-1]).tolist()
                usual = position.copy()
                usual.rules = None
                differed += (usual.legal_moves() != legal).any()
                action = int(rng.choice([x for x in corner if legal[x]] or [25]))
                client.send(f"play {colour(position)} {to_gtp(action, 5)}")
                position.play(action)
            lost = [int(client.send(f"captures {side}")) for side in ("white", "black")]
            assert [position.board.black_lost, position.board.white_lost] == lost
    assert bool(differed) == (name != "chinese")


@pytest.mark.parametrize("name", ["chinese", "japanese", "new-zealand"])
def test_counts_agree_with_gnu_go(gtp, name):
    """Random games, until only eyes are left."""
    rng, compared = np.random.default_rng(2), 0
    with gnu_go(name) as client:
        for stones in (0, 2, 3, 4) * 2:
            game = CurrentGame(7, 0.5, rule_sets.NAMED[name])
            lines = ["boardsize 7", "komi 0.5"]
            if stones and name != "new-zealand":  # GNU Go pays for a handicap under any area rules.
                game.place_handicap([16, 32, 18, 30][:stones])
                lines.append(f"set_free_handicap {' '.join(['C5', 'E3', 'E5', 'C3'][:stones])}")
            while (position := game.position()).board.passes < 2:
                cells = {
                    x: go.cell_at(*divmod(x, 7))
                    for x in np.flatnonzero(position.legal_moves()[:-1])
                }
                moves = [x for x, cell in cells.items() if not go.is_own_eye(position.board, cell)]
                action = int(
                    rng.choice(
                        [x for x in moves if go.is_playable(position.board, cells[x])] or [49]
                    )
                )
                game.play(position.to_play, action)
                lines.append(f"play {colour(position)} {to_gtp(action, 7)}")
            if position.pass_alive().all():
                compared += 1
                for line in (*lines, "final_score"):
                    theirs = client.send(line)
                assert gtp(f"kgs-rules {name}", *lines, "final_score") == theirs
    assert compared >= 6


def test_the_latest_source_that_names_rules_wins(start, tmp_path):
    gtp, path = start(rules="aga"), tmp_path / "game.sgf"

    def rules(*commands):
        fields = json.loads(gtp(*commands, "kata-get-rules"))
        return fields["ko"], fields["scoring"], fields["suicide"], fields["whiteHandicapBonus"]

    assert rules() == ("SITUATIONAL", "AREA", False, "N-1")
    assert rules("kgs-rules new_zealand", "clear_board") == ("SITUATIONAL", "AREA", True, "0")
    for named, scoring in (("", "AREA"), ("RU[Korean]", "TERRITORY"), ("RU[GOE]", "TERRITORY")):
        path.write_text(f"(;SZ[9]{named})")
        assert rules(f"loadsgf {path}")[1] == scoring
    assert rules("kgs-rules chinese", "boardsize 7") == ("POSITIONAL", "AREA", False, "N")
    assert rules("kata-set-rules chinese") == ("SIMPLE", "AREA", False, "N")
    assert rules("kata-set-rule suicide true") == ("SIMPLE", "AREA", True, "N")
    assert rules('kata-set-rules {"ko": "simple"}') == ("SIMPLE", "AREA", True, "0")


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("kgs-rules ing", "unknown rules 'ing'"),
        ("kata-set-rules stone-scoring", "unknown rules"),
        ('kata-set-rules {"tax":"ALL"}', "tax must be NONE or SEKI"),
        ('kata-set-rules {"hasButton":true}', "hasButton must be FALSE"),
        ('kata-set-rules {"ko":["SIMPLE"]}', "ko must be"),
        ('kata-set-rules {"kou":1}', "unknown rule 'kou'"),
        ("kata-set-rules {ko", "the rules '{ko' are not JSON"),
        ('kata-set-rules {"ko":' + "[" * 50_000, "the rules"),
        ("kata-set-rules", "syntax error"),
    ],
    ids=lambda value: value[:32],
)
def test_unknown_rules_are_refused_and_change_nothing(gtp, command, error):
    before = gtp("kgs-rules aga", "kata-get-rules")
    assert gtp.raw(command).startswith(f"? {error}")
    assert gtp("kata-get-rules") == before


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("JP", "japanese"),
        ("日本ルール", "japanese"),
        ("中国规则", "chinese"),
        ("AGA (Area)", "aga"),
    ],
)
def test_files_spell_rules_in_many_ways(text, name):
    assert rule_sets.find(text) == rule_sets.NAMED[name]


@pytest.mark.parametrize(("name", "loads"), [("Japanese", True), ("AGA", True), ("Chinese", False)])
def test_a_file_is_loaded_under_its_own_ko_rule(start, tmp_path, name, loads):
    path, log = tmp_path / "game.sgf", []
    path.write_text(f"(;SZ[9]RU[{name}]{SEND_TWO})")
    reply = start(hooks={"log": log.append}).raw(f"loadsgf {path}")
    assert reply == ("= white" if loads else "? cannot load file")
    assert loads or "B1 is illegal: it repeats an earlier position" in log[0]


def test_an_illegal_move_is_told_why():
    position = drawn("X . O . .\nO O . . .\n. . . . .\n. . . . O\n. . . O .")
    for vertex, reason in (("A5", "the point is taken"), ("B5", "suicide"), ("E1", "suicide")):
        with pytest.raises(IllegalMoveError, match=reason):
            position.play(from_gtp(vertex, 5))


def test_a_suicide_stands_when_the_rules_change(gtp):
    gtp.draw("X . O . .\nO O . . .\n. . . . .\n. . . . O\n. . . O .")
    assert gtp.raw("play b B5") == "? illegal move"
    assert gtp("kgs-rules new_zealand", "play b B5", "list_stones b") == ""
    assert gtp.raw("play b E1") == "? illegal move"
    assert gtp("kgs-rules japanese", "komi 3", "play b C3", "undo", "list_stones b") == ""
    assert gtp("undo", "list_stones b") == "A5"


@pytest.mark.parametrize(
    ("name", "score"), [("chinese", 77.5), ("aga", 78.5), ("new_zealand", 80.5), ("korean", 77.5)]
)
def test_what_white_gets_for_three_handicap_stones(gtp, name, score):
    assert gtp(f"kgs-rules {name}", "komi 0.5", "fixed_handicap 3", "final_score") == f"B+{score}"


def test_below_13x13_the_handicap_is_on_the_third_line(gtp):
    assert sorted(gtp("boardsize 12", "fixed_handicap 4").split()) == ["C10", "C3", "K10", "K3"]


def test_komi_for_the_search_follows_every_stone_and_pass():
    """Then the area less that komi is the territory, but for the mover's half point."""
    rng, position = np.random.default_rng(0), Position(5, 6.5, go.MAX_MOVES)
    position.rules = rule_sets.NAMED["japanese"]
    searched, placed = for_search(position, by_agreement=True), 0
    for _ in range(150):
        action = 25 if rng.random() < 0.2 else rng.choice(np.flatnonzero(position.legal_moves()))
        placed += position.to_play * (action != 25)
        position.play(action)
        searched.play(action)
        assert final_count.stone_balance(position) == placed
        assert searched.board.komi == 6.5 + placed + position.to_play / 2
        assert searched.board.komi == for_search(position, by_agreement=True).board.komi


def test_printsgf_writes_what_loadsgf_and_sgfmill_read(gtp, start, tmp_path):
    path, other = tmp_path / "é game.sgf", start()
    gtp("kgs-rules aga", "komi 0.5", "fixed_handicap 2", "play w E5", "play w pass", "play b A1")
    record = sgf.Sgf_game.from_string(gtp("printsgf"))
    assert [record.get_root().get(key) for key in ("RU", "HA", "KM")] == ["AGA", 2, 0.5]
    assert record.get_root().get("AB") == {(2, 2), (6, 6)}
    moves = [node.get_move() for node in record.get_main_sequence()[1:]]
    assert moves == [("w", (4, 4)), ("w", None), ("b", (0, 0))]
    assert gtp("kata-set-rule tax SEKI", "undo", f"printsgf {path}") == ""
    assert other(f"loadsgf {path}") == "black"
    for question in ("showboard", "kata-get-rules", "get_komi", "printsgf -"):
        assert other(question) == gtp(question)
    for bad in (tmp_path, path / "below", "/dev/null"):
        assert gtp.raw(f"printsgf {bad}").startswith("? cannot write file")
