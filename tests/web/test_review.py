import gzip
import os

import numpy as np
import pytest
from sgfmill import sgf as sgfmill
from sgfmill import sgf_grammar, sgf_moves

from minigo import model_file
from minigo.architecture import NetworkConfig
from minigo.errors import InputError
from minigo.game import from_gtp
from minigo.sgf import reading, trees
from tests.helpers import BLUNDER, run_process, shared


def tree_of(text):
    (tree,) = trees.read(text if isinstance(text, bytes) else text.encode())
    if isinstance(tree, InputError):
        raise tree
    return tree


def as_sgfmill_reads(data):
    """Each node's depth, move, comment and labels, the main line first."""
    found, waiting = [], [(0, sgfmill.Sgf_game.from_bytes(data).get_root())]
    while waiting:
        depth, node = waiting.pop()
        told = [node.get(name) if node.has_property(name) else None for name in ("C", "LB")]
        found.append((depth, node.get_move(), *told))
        waiting += [(depth + 1, child) for child in reversed(node)]
    return found


@pytest.fixture
def blunder(tmp_path):
    (tmp_path / "game.sgf").write_text(BLUNDER)
    return tmp_path / "game.sgf"


def test_a_tree_is_written_as_it_was_read():
    rng = np.random.default_rng(0)
    for _ in range(50):
        game = sgfmill.Sgf_game(9)
        nodes = [game.get_root()]
        for point in rng.permutation(20).tolist():  # They are too far apart to capture.
            nodes.append(nodes[rng.integers(len(nodes))].new_child())
            nodes[-1].set_move(rng.choice(["b", "w"]), (point // 5 * 2, point % 5 * 2))
            nodes[-1].set("C", "".join(rng.choice(list("a]\\:(;é"), 5)))
            nodes[-1].set("LB", [((0, 0), "A"), ((1, 1), "]")])
        data = game.serialise()
        assert as_sgfmill_reads(trees.dumps(tree_of(data))) == as_sgfmill_reads(data)


def test_the_real_files_keep_their_games_when_they_are_written_again():
    for path in shared("sgf").glob("*.sgf"):
        for record, tree in zip(
            reading.read_file(path), trees.read(path.read_bytes()), strict=True
        ):
            (again,) = reading.read(trees.dumps(tree))
            assert (again.moves, again.players) == (record.moves, record.players), path
            assert (again.final_position().stones == record.final_position().stones).all()
            assert again.result == record.result, path


def test_what_a_file_only_implies_is_written_out():
    tree = tree_of("(;HA[2]W[qp]C[first];AB[aa]AW[ss]B[cc];C[only words])")
    assert tree.facts.notes == ("it states no komi, so that is taken as 0.5",)
    game = sgfmill.Sgf_game.from_bytes(trees.dumps(tree))
    root, move, setup, second, words = game.get_main_sequence()
    assert (game.get_komi(), root.get_setup_stones()[0]) == (0.5, {(3, 3), (15, 15)})
    assert (move.get("C"), words.get("C")) == ("first", "only words")
    assert (setup.has_setup_stones(), second.get_move()) == (True, ("b", (16, 2)))


def test_an_illegal_variation_is_left_out_and_an_illegal_main_line_is_refused():
    tree = tree_of("(;SZ[5]KM[1];B[aa](;W[bb])(;W[aa];B[cc](;W[dd])(;W[ee]))(;W[zz])(;W[cc]))")
    assert [node.move.action for node in tree.nodes[1:]] == [0, 6, 12]
    assert tree.facts.notes == (
        "a variation is left out from move 2: A5 is illegal: the point is taken (and 1 more)",
    )
    with pytest.raises(InputError, match="move 2: A5 is illegal"):
        tree_of("(;SZ[5];B[aa](;W[aa])(;W[bb]))")
    with pytest.raises(InputError, match="more than 20,000"):
        tree_of("(;SZ[5]" + "(;B[aa])" * 20_000 + ")")


def test_the_blunder_is_found_and_the_better_move_is_legal(commands, blunder):
    moves = commands.json("review", blunder, "--seed=1")["moves"]
    assert [move["number"] for move in moves] == list(range(1, 9))
    assert [move["colour"] for move in moves] == ["black", "white"] * 4
    worst = max(moves, key=lambda move: move["points_lost"])
    assert (worst["number"], worst["move"]) == (5, "A9")
    assert worst["points_lost"] > 5
    assert worst["lead"] < moves[3]["lead"] - 5
    assert all(move["points_lost"] == 0 for move in moves if move["move"] == move["best"])
    before = reading.first_game(blunder).before_move(5).final_position()
    assert before.legal_moves()[from_gtp(worst["best"], 9)]
    first_row = commands.out.split("---\n")[1].split()
    assert first_row[:3] == ["5", "Black", "A9"]


def test_whites_blunder_costs_white(commands, blunder):
    blunder.write_text(BLUNDER.replace("B[aa];W[ff];B[gg];W[ef]", "B[ef];W[aa]"))
    last = commands.json("review", blunder)["moves"][-1]
    assert (last["colour"], last["points_lost"] > 5, last["lead"] > 0) == ("white", True, True)


def test_passing_with_dead_stones_on_the_board_is_no_mistake(commands, blunder):
    walls = "AB[ea:ei][cc][cg][bd][bf]AW[fa:fi][hc][hg][aa][ae]"
    for rules in ("", "RU[Japanese]"):
        blunder.write_text(f"(;SZ[9]KM[0.5]{rules}{walls};B[];W[];B[];W[])")
        moves = commands.json("review", blunder)["moves"]
        leads = [move["lead"] for move in moves]
        assert max(leads) - min(leads) < 6, moves


def test_the_sgf_keeps_what_was_there_and_gains_a_legal_better_line(commands, blunder, tmp_path):
    own = BLUNDER.replace("SZ[9]", "SZ[9]EV[Cup]").replace(";B[aa]", "(;B[aa]C[Oops]TR[aa]")
    blunder.write_text(own + "(;B[gg]C[Mine]))")
    target = tmp_path / "new" / "review.sgf"
    worst = commands.json("review", blunder, f"--output={target}")["moves"][4]
    game = sgfmill.Sgf_game.from_bytes(target.read_bytes())
    assert reading.first_game(target).moves == reading.first_game(blunder).moves
    assert game.get_root().get("EV") == "Cup"
    played, mine, better = game.get_main_sequence()[4]
    assert played.get("C").startswith("Oops\n\nWhite leads by")
    assert f"{worst['best']} is better" in played.get("C")
    assert (played.get("TR"), mine.get("C")) == ({(8, 0)}, "Mine")
    better.reparent(better.parent, 0)
    board, moves = sgf_moves.get_setup_and_moves(game)
    for colour, point in moves:
        board.play(*point, colour)
    assert [colour for colour, _ in moves] == list("bw" * 20)[: len(moves)]
    assert len(moves) > 5


def test_a_second_review_replaces_the_first_and_keeps_what_was_written_since(commands, blunder):
    once, twice = (blunder.with_name(name) for name in ("once.sgf", "twice.sgf"))
    commands.json("review", blunder, f"--output={once}", "--seed=1", "--search_threads=1")
    commands.json("review", once, f"--output={twice}", "--seed=1", "--search_threads=1")
    assert twice.read_text() == once.read_text()

    once.write_text(once.read_text().replace("is better.]", "is better.\n\nI agree.]"))
    commands.json("review", once, f"--output={twice}", "--seed=2")
    blunders = sgfmill.Sgf_game.from_bytes(twice.read_bytes()).get_main_sequence()[5].get("C")
    assert blunders.startswith("I agree.\n\nWhite leads by")
    assert blunders.count("leads by") == 1


def test_each_game_has_its_own_rules_board_and_fate(commands, tmp_path):
    games = "(;GM[1]SZ[7]RU[Japanese]PB[\x1b[2J];B[dd])(;GM[1]SZ[9];B[aa];W[aa])(;GM[1]SZ[9]KM[1])"
    (tmp_path / "a.sgf.gz").write_bytes(gzip.compress(games.encode()))
    target = tmp_path / "all.sgf"
    result = commands.json("review", tmp_path, "--num_readouts=2", f"--output={target}")
    assert (result["games"], result["skipped"], len(result["moves"])) == (2, 1, 1)
    assert len(sgf_grammar.parse_sgf_collection(target.read_bytes())) == 2
    assert "komi 6.5, 1 move\n" in commands.out
    illegal, komi, board = commands.err.splitlines()
    assert "a.sgf.gz, game 2: move 2: A9 is illegal" in illegal
    assert "taken as 6.5" in komi
    assert "not on 7x7" in board
    assert "\x1b" not in commands.out


def test_a_name_is_shown_on_a_terminal_that_lacks_its_letters(blunder):
    blunder.write_text("(;SZ[9]KM[7]CA[UTF-8]PB[黒];B[ee])")
    done = run_process("review", blunder, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, "")
    assert "Black (\\u9ed2) lost" in done.stdout


def test_wrong_input_is_refused_before_anything_is_written(commands, blunder, tmp_path):
    fixed = tmp_path / "fixed"
    model_file.save(model_file.untrained(NetworkConfig("minigo", "agz", 5, 1, 8, 8), 0), fixed)
    (tmp_path / "many.sgf").write_text("(;SZ[5])" * 51)
    for arguments, cause in [
        ((), "name at least one"),
        ((tmp_path / "none.sgf",), "does not exist"),
        ((fixed,), "nothing was reviewed"),
        ((blunder, f"--output={blunder}"), "also an input"),
        ((tmp_path, f"--output={blunder}"), "also an input"),
        ((blunder, "--output=review.txt"), "must end in .sgf or .html"),
        ((blunder, f"--load_file={fixed}"), "only its own board"),
        ((tmp_path / "many.sgf", f"--output={tmp_path / 'a.html'}"), "more than 50 games"),
    ]:
        assert cause in commands.refusal("review", *arguments)
    assert blunder.read_text() == BLUNDER
