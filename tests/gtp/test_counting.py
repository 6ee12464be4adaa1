"""Life, death and seki, and how a trained model ends a game under each kind of rules."""

import numpy as np
import pytest

from minigo import load_model
from minigo.evaluator import UniformEvaluator
from minigo.go import seki
from minigo.play import counting, life_and_death
from minigo.play.current_game import CurrentGame
from minigo.sgf import reading
from tests.helpers import drawn, shared

# Each of the two groups at the top has one eye, and they share D7.
SEKI_WITH_EYES = """
    . X X . O . O
    X X X X O O O
    O O O O X X X
    O . O O X . X
    O O . O X X .
    O . O O X . X
    O O O O X X X
"""
# The three white stones are dead, in a territory that is not yet pass-alive.
FINISHED = """
    . . . . X O . . .
    . . . . X O . . .
    . O . . X O . . .
    . O . . X O . . .
    . . . . X O . . .
    . . . . X O . . .
    . X . . X O . . .
    O X . . X O . . .
    . X . . X O . . .
"""
# Three dead stones that have no prospects at all.
SETTLED = """
    . . . X X O . . .
    . O . X X O . O .
    . X . X X O . O .
    . X . X X O . . .
    O X . . X O . O .
    . X . X X O . O .
    . X . X X O . . .
    . O . X X O . O .
    . . . X X O . . .
"""
# Black's border is open at D4.
OPEN_BORDER = """
    . . . X O . . . .
    . . . X O . . . .
    . . . X O . . . .
    . . . X O . . . .
    . . . X O . . . .
    . . . . O . . . .
    X X X X O . . . .
    . . . X O . . . .
    . . . X O . . . .
"""


@pytest.fixture(scope="module")
def model():
    return load_model("allboards")


@pytest.fixture
def trained(start, model):
    return lambda **config: start(evaluator=model, readouts=200, **config)


def test_seki_is_reported_and_has_no_territory(trained):
    gtp = trained()
    gtp.draw(SEKI_WITH_EYES)
    assert gtp("final_status_list seki").split("\n") == ["B7 C7 A6 B6 C6 D6", "E7 G7 E6 F6 G6"]
    assert (gtp("final_status_list dead"), len(gtp("final_status_list alive").split("\n"))) == (
        "",
        2,
    )
    assert gtp("komi 0", "final_score") == "W+4"  # 22 points against 26
    # Black's eye at A7 and White's at F7 are no points, which leaves three eyes each.
    assert gtp("kgs-rules japanese", "final_score") == "0"


@pytest.mark.parametrize(
    ("diagram", "points"),
    [
        (". O . X O . O\nX O X X O O O\nX X X O O . O\n" + "O O O O O O O\n" * 4, 11),
        (". O . X O . O\nX O X X O O O\nX X X X . . O\n" + "X . X . X O O\n" * 4, 0),
        (". . . . .\n. X . . .\n. . O . .\n. . . . .\n. . . . .", 0),
    ],
    ids=["no eyes", "joined to a living group", "an open board"],
)
def test_which_shapes_are_seki(diagram, points):
    stones = np.array([["O.X".index(x) - 1 for x in row.split()] for row in diagram.splitlines()])
    assert seki.find(stones).sum() == points


def test_dead_stones_are_prisoners_unless_the_rules_remove_none(trained):
    gtp = trained()
    gtp.draw(FINISHED)
    assert gtp("komi 0", "kgs-rules japanese", "final_score") == "B+9"  # 33 + 3 against 27
    assert gtp("kgs-rules chinese", "final_score") == "B+9"  # 45 against 36
    assert gtp("play b C5", "final_score") == "B+9"
    assert gtp("kgs-rules japanese", "final_score") == "B+8"
    assert gtp("kata-set-rules tromp-taylor", "final_status_list dead") == ""
    assert gtp("final_score") == "W+26"  # 13 stones against 36 points and 3 stones


def test_a_doubtful_chain_alone_in_a_territory_is_dead():
    position = drawn(FINISHED)
    owners = np.tile([1.0] * 5 + [-1.0] * 4, 9)
    for safety, dead in ((0.4, [[19, 28], [63]]), (1.0, [[63]])):
        owners[[19, 28]] = -safety
        assert sorted(life_and_death.dead_chains(position, owners, 100)) == dead


def test_counting_needs_no_ownership():
    found = counting.count(drawn(FINISHED), UniformEvaluator())
    assert (found.dead, found.score) == ([[19, 28], [63]], 9)


@pytest.mark.parametrize("rules", ["japanese", "chinese", "aga", "new-zealand"])
@pytest.mark.parametrize("komi", [-30.5, 8.5, 9.5])
def test_by_agreement_it_passes_and_leaves_dead_stones(trained, rules, komi):
    gtp = trained(rules=rules, resign=False)
    gtp.draw(SETTLED)
    assert gtp(f"komi {komi}", "play w pass", "genmove b") == "pass"


@pytest.mark.parametrize(
    "settings", [{}, {"rules": "tromp-taylor"}, {"rules": "aga", "cgos_mode": True}]
)
@pytest.mark.parametrize("search", ["graph", "puct"])
def test_otherwise_it_captures_until_the_board_shows_its_win(start, model, settings, search):
    gtp = start(evaluator=model, search=search, hooks={"caps_readouts": True}, **settings)
    gtp.draw(
        ". X X X X O O O .\n"
        + "X X X X X O O O O\n. X X X X O O O .\n"
        + "O X X X X O O O O\n" * 3
        + ". X X X X O O O .\n"
        + "X X X X X O O O O\n. X X X X O O O ."
    )
    moves = [gtp("play w pass", "genmove b")]
    while moves[-1] != "pass":
        moves.append(gtp("play w pass", "genmove b"))
    assert sorted(moves[:2]) == ["A3", "A7"]
    assert gtp("kata-set-rules tromp-taylor", "final_score") == "B+1.5"


def test_it_closes_an_open_border_before_it_passes(trained):
    gtp = trained(rules="japanese", resign=False)
    gtp.draw(OPEN_BORDER)
    assert gtp("komi -20", "play w pass", "genmove b") == "D4"


def test_it_defends_inside_its_territory_where_it_must(trained):
    gtp = trained(rules="japanese", resign=False)
    gtp.draw(
        ". . . X O . . . .\nX X X X O . O . .\n" + "O O O O O . . . .\n" + ". . O . . . O . .\n"
        "O O O O O O O O O\n" + "X X X X X X X X X\n" + ". X . . X . . X .\n" * 3
    )
    assert gtp("komi 0.5", "genmove b") == "B9"


def test_analysis_gives_the_lead_in_territory(trained):
    gtp = trained(rules="japanese")
    gtp.draw(". . . X O . O . .\n. X . X O . O . .\n" * 4 + ". . . X O . O . .")
    leads = []
    for commands in (["komi -3.5"], ["play b A1", "play b A5", "play b A9"]):
        report = gtp(*commands, "kata-genmove_analyze w rootInfo true").split()
        leads.append(float(report[report.index("scoreLead", report.index("rootInfo")) + 1]))
        gtp("undo")
    assert leads == pytest.approx([0.5, 3.5], abs=1)  # 27 - 3.5 against 23, and then against 20


@pytest.mark.parametrize(("size", "score"), [(9, 74.5), (13, 72.5)])
def test_large_dead_groups_are_found(model, size, score):
    record = reading.first_game(shared("faults") / "sgf" / f"dead-{size}x{size}.sgf")
    assert counting.judge(record.final_position(), model).score == score


def test_peoples_games_on_9x9_are_counted_as_they_counted_them(model):
    game, errors = CurrentGame(9, 0), []
    for record in reading.read_file(shared("counting") / "finished-games.sgfs"):
        if record.board_size == 9 and len(errors) < 20:
            game.load(record)
            found = counting.judge(game.position(), model)
            errors.append(found.score - record.result.winner * record.result.margin)
    assert errors.count(0) >= 16


def test_it_does_not_pass_while_a_group_that_it_gave_up_can_be_saved(trained):
    gtp = trained(rules="japanese", resign=False)
    gtp.draw("""
        . O . O O X X . .
        X O O . O O X . .
        X X O X O O X . .
        . . X . X . . . .
        X X X X X X X X X
        X . X O X O O O X
        X X X O O . . O O
        X O X X O . X . .
        O O O O O . . . .
    """)
    assert gtp("komi 6.5", "genmove w") in ("H2", "F2", "F3")


def test_it_spends_no_stone_that_would_cost_a_won_count(trained):
    gtp = trained(rules="japanese")
    gtp.draw(FINISHED.replace(". X . . X O", ". X X X X O").replace("O . . .\n", "O . O .\n", 2))
    assert gtp("komi 6.5", "play w pass", "final_score") == "B+0.5"
    assert gtp("genmove b") == "pass"


def test_doubt_about_one_group_does_not_make_it_fill_the_territory_of_another(trained):
    gtp = trained(rules="japanese", resign=False)
    gtp.draw("""
        O O O . X . O O O
        X X O O X . O X X
        . X X O O O O O X
        X X X X X X X X X
        . . X O X O X O X
        X X X O O O O O X
        X X O . . . . O X
        X O O . . . . . O
        O O O . . . . O .
    """)
    assert gtp("komi 5.5", "play b pass", "genmove w") in ("pass", "D9", "F9", "F8")


def test_it_looks_for_threats_even_if_the_search_likes_a_pass(start, model):
    """Black would capture at A3, and then the group is in danger."""
    gtp = start(evaluator=model, readouts=800, rules="japanese")
    gtp.draw("""
        . O X X X . . . .
        O . O O X . . . .
        . . . O X . . X X
        . . O X X X X O X
        . . . O O X O O O
        . . O O . X O . .
        . O O X X X O . .
        O X X X . X X O .
        X . X . X O O O .
    """)
    assert gtp("komi 6.5", "genmove w") != "pass"
