"""The declared Python API, its page in the docs, and the programs in `examples/`."""

import importlib
import re
import sys

import grimp
import numpy as np
import pytest

import minigo
import rl_loop
from tests.helpers import ROOT, drawn, run_process

PACKAGES = ("minigo", "preprocessing", "dual_net", "rl_loop")


def python(*arguments, **options):
    done = run_process(*arguments, program=[sys.executable], **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def code_in(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))


@pytest.mark.parametrize("name", PACKAGES)
def test_each_declared_name_exists_is_listed_and_is_documented(name):
    package, page = importlib.import_module(name), (ROOT / "docs" / "python.md").read_text()
    (row,) = (line for line in page.splitlines() if line.startswith(f"| `{name}` |"))
    assert sorted(re.findall(r"`(\w+)`", row)[1:]) == sorted(package.__all__)
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, each) is not None for each in package.__all__)
    assert (ROOT / name / "py.typed").exists()
    assert not hasattr(package, "no_such_name")


def test_importing_the_packages_loads_neither_tensorflow_nor_numba():
    heavy = "{'tensorflow', 'keras', 'numba'} & set(sys.modules)"
    assert python("-c", f"import sys, train, {', '.join(PACKAGES)}; print({heavy})") == "set()\n"


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, "flags", cache_dir=None)
    for package in PACKAGES:  # Their declared names are imported only on first use.
        for module in graph.find_modules_directly_imported_by(package):
            graph.remove_import(importer=package, imported=module)
    circles = [
        (module, imported)
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(imported, module)
    ]
    assert circles == []


@pytest.mark.integration
def test_the_examples_in_the_docs_run(tmp_path):
    (tmp_path / "page.py").write_text(code_in("python.md"))
    assert python("page.py", cwd=tmp_path).endswith("\n2\n")
    assert minigo.load_model(tmp_path / "two.safetensors").step == 2


def test_the_custom_file_in_the_docs_trains(commands, shard, tmp_path):
    (tmp_path / "mine.py").write_text(code_in("custom.md"))
    flags = ("--preset=tiny", "--steps_to_train=2", f"--custom={tmp_path / 'mine.py'}")
    assert commands.json("train", shard, *flags)["extra_loss"] > 0


@pytest.mark.integration
def test_mypy_sees_the_names_and_their_types(tmp_path):
    lines = [
        f"import {', '.join(PACKAGES)}",
        *(f"{name}.{each}" for name in PACKAGES for each in importlib.import_module(name).__all__),
        "minigo.no_such_name",
        "minigo.choose_move('E5', minigo.load_model('bundled'))",
        "rl_loop.read_metrics('run')[0]['no_such_key']",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    done = run_process("-m", "mypy", tmp_path / "user.py", program=[sys.executable])
    wrong_lines = [int(number) for number in re.findall(r"user.py:(\d+): error", done.stdout)]
    assert wrong_lines == [len(lines) - 2, len(lines) - 1, len(lines)], done.stdout


@pytest.mark.integration
def test_the_example_with_a_custom_network_learns_its_extra_loss(tmp_path):
    assert "Generation 4: " in python("examples/custom_network.py", tmp_path)
    first, *_, last = rl_loop.read_metrics(tmp_path)
    assert last["extra_loss"] < first["extra_loss"] / 2


@pytest.mark.integration
def test_the_example_with_its_own_loop_learns(tmp_path):
    wins = re.findall(r"(\d+)-\d+\S* against the first", python("examples/own_loop.py", tmp_path))
    assert len(wins) == 4
    assert int(wins[-1]) >= 80


CAPTURE = """
    . . . . . . . . .
    . . . . . . . . .
    . . . X X X X . .
    . . X O O O O X .
    . . . X X X . O .
    . . . . . . O . .
    . . O . O . . . .
    . . . . O . . . .
    . . . . . . . . .
"""


def test_a_move_is_chosen_and_analysed_from_the_movers_side():
    model, position = minigo.load_model("bundled"), drawn(CAPTURE, komi=7.5)
    before = position.stones
    found = minigo.analyse(position, model, num_readouts=100, seed=1)
    assert minigo.to_gtp(found.action, 9) == "G5"
    assert minigo.choose_move(position, model, num_readouts=100, seed=1) == found.action
    assert sum(move.visits for move in found.candidates) == 100
    assert found.ownership[3, 4] > 0.5 > -0.5 > found.ownership[7, 4]
    assert (position.stones == before).all()
    position.play(found.action)
    assert minigo.analyse(position, model, 100, seed=1).lead == pytest.approx(-found.lead, abs=3)


class Own:
    """An evaluator in float64 that always wants the lowest legal point."""

    input_features = "mlperf07"

    def __init__(self, **wrong):
        self._wrong = wrong

    def evaluate(self, planes, komi=None):
        batch, points = len(planes), planes.shape[1] ** 2
        assert planes.shape[3] == 13
        logits = np.broadcast_to(-np.arange(points + 1.0), (batch, points + 1))
        answer = minigo.Prediction(logits, [0.0] * batch, [0] * batch, np.zeros((batch, points)))
        return answer._replace(**self._wrong)


def test_any_evaluator_plays_matches_and_self_play_games_that_repeat_with_a_seed():
    games, search = [], minigo.SearchConfig(num_readouts=4)
    match = minigo.MatchConfig(num_evaluation_games=5, parallel_games=2)
    score = minigo.play_match(Own(), minigo.load_model("bundled"), match, on_game=games.append)
    assert score == (0, 5, 0)
    assert sorted(game.black for game in games) == ["first"] * 3 + ["second"] * 2

    config = minigo.SelfPlayConfig(board_size=5)
    first, again, other = (minigo.self_play(Own(), 3, config, search, seed=s) for s in (1, 1, 2))
    assert [x.game for x in first] == [x.game for x in again] != [x.game for x in other]
    assert [played.planes.shape[1:] for played in first] == [(5, 5, 13)] * 3


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"policy_logits": np.zeros((1, 81))}, r"policy_logits has shape \(1, 81\), but must be"),
        ({"value": np.zeros((1, 1))}, r"value has shape \(1, 1\)"),
        ({"score": [np.nan]}, "not finite"),
    ],
)
def test_a_wrong_answer_of_an_evaluator_is_named(wrong, message):
    with pytest.raises(minigo.InputError, match=message):
        minigo.choose_move(minigo.Position(9), Own(**wrong))


def test_wrong_arguments_are_named(tmp_path):
    for call, message in [
        (lambda: minigo.self_play(Own(), 0), "at least one game"),
        (lambda: minigo.self_play(Own(), 1, search=minigo.SearchConfig(search="x")), "unknown sea"),
        (lambda: rl_loop.read_metrics(tmp_path), "holds no run"),
        (lambda: rl_loop.learn(tmp_path, minuets=3), "did you mean --minutes"),
    ]:
        with pytest.raises(minigo.InputError, match=message):
            call()
