import dataclasses

import numpy as np
import pytest

from minigo import resignation
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Prediction
from minigo.game import colour_of_move
from minigo.go import board as go
from minigo.go.position import Position
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.search.batch import Search
from minigo.search.puct_trees import PuctTrees
from minigo.search.tree import NO_NODE, ROOT
from minigo.selfplay import SelfPlay
from preprocessing import shards
from tests.helpers import lively_model
from tests.reference import puct as reference
from tests.reference.go import NaiveGame

MINIGO = SearchConfig(
    num_readouts=40,
    search="puct",
    score_utility=0,
    fill_eyes=True,
    pass_early=True,
    use_random_symmetry=False,
)


@pytest.fixture(scope="module")
def evaluator():
    return CpuEvaluator(lively_model())


@pytest.mark.parametrize(
    ("fields", "noisy"),
    [
        ({"parallel_readouts": 1}, False),
        ({}, False),
        ({"value_init_penalty": 2.0, "c_puct_base": 20.0, "c_puct_init": 0.5}, False),
        ({"value_init_penalty": 0.2, "target_pruning": True}, True),
    ],
    ids=["one leaf at a time", "virtual losses", "other constants", "noise and pruning"],
)
def test_a_whole_game_matches_the_naive_formulas_with_its_tree_reused(evaluator, fields, noisy):
    config = dataclasses.replace(MINIGO, **fields)
    rng, twin = np.random.default_rng(0), np.random.default_rng(0)
    trees = PuctTrees(config, 5, 1, rng, capacity=3000)
    boards, root = go.new_boards(1, 5, 0.5), reference.Node(NaiveGame(5, 0.5))
    reused = pruned = 0
    while not root.game.has_ended():
        reused += root.n > 1
        result = trees.search(boards, evaluator, np.array([40]), np.array([noisy]))
        action, visits = reference.search(root, evaluator, config, twin if noisy else None)
        pruned += (visits < root.visits).any()
        assert result.action[0] == action
        assert (result.policy[0] * visits.sum()).round().tolist() == visits.tolist()
        assert result.value[0] == pytest.approx(root.game.to_play * root.total / root.n, abs=1e-5)
        go.play(boards[0], action)
        root = root.children[action]
    assert reused > 10
    assert bool(pruned) == config.target_pruning


def test_games_in_one_batch_search_as_they_do_alone(evaluator):
    boards = go.new_boards(3, 5, 0.5)
    go.play(boards[1], 12)
    boards[2].komi = -9

    def policy(boards):
        search = Search(MINIGO, 5, len(boards), np.random.default_rng(0))
        return search.run(boards, evaluator, np.full(len(boards), 40)).policy.tolist()

    assert policy(boards) == [policy(boards[game : game + 1])[0] for game in range(3)]


@pytest.mark.parametrize("change", ["komi", "colour", "other game"])
def test_a_tree_is_not_reused_for_another_position(evaluator, change):
    trees, boards = PuctTrees(MINIGO, 5, 1, np.random.default_rng(0), 500), go.new_boards(1, 5, 0)
    go.play(boards[0], 7)
    trees.search(boards, evaluator, np.array([40]), np.array([False]))
    if change == "other game":
        boards = go.new_boards(1, 5, 0)
        go.play(boards[0], 8)
    else:
        boards[0]["komi" if change == "komi" else "to_play"] = 1
    trees.search(boards, evaluator, np.array([40]), np.array([False]))
    assert trees.forest.nodes[0, ROOT].visits == 41


def test_a_full_tree_sheds_twigs_and_keeps_its_counts(evaluator):
    trees, boards = PuctTrees(MINIGO, 5, 1, np.random.default_rng(0), 200), go.new_boards(1, 5, 0)
    for _ in range(50):
        result = trees.search(boards, evaluator, np.array([40]), np.array([False]))
    nodes = trees.forest.nodes[0, : trees.forest.sizes[0]]
    assert nodes[ROOT].visits == 2001 == 1 + nodes["visits"][nodes["parent"] == ROOT].sum()
    assert (nodes["parent"] < np.arange(len(nodes))).all()
    assert (nodes["parent"][1:] != NO_NODE).all()
    assert result.policy.sum() == pytest.approx(1)


def play(evaluator, count, search=MINIGO, **settings):
    games = SelfPlay(SelfPlayConfig(5, **settings), search, np.random.default_rng(0), count)
    finished = []
    while not games.done:
        finished += games.step(evaluator)
    return finished


def test_moves_are_drawn_by_visits_only_until_the_cutoff(evaluator):
    games = play(evaluator, 20, softpick_move_cutoff=4, policy_softmax_temp=0.5)
    best = np.array(
        [[g.policy[n, g.game.moves[n]] == g.policy[n].max() for n in range(6)] for g in games]
    )
    assert 0 < best[:, :4].mean() < 0.8
    assert best[:, 4:].all()
    visits = games[0].policy[0] ** 2
    np.testing.assert_allclose(
        visits / visits.sum() * 40, (visits / visits.sum() * 40).round(), 1e-4
    )


@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_fast_moves_are_cheap_and_unrecorded(evaluator, search):
    config = dataclasses.replace(MINIGO, search=search)
    games = play(evaluator, 12, config, fastplay_frequency=0.75, fastplay_readouts=2)
    moves, records = sum(len(g.game.moves) for g in games), sum(len(g.value) for g in games)
    assert 0.1 < records / moves < 0.4
    assert all(g.move_numbers[0] == 0 for g in games)
    assert sum(g.evaluations for g in games) <= 41 * records + 3 * (moves - records)


def test_games_end_at_the_longest_length(evaluator):
    assert {len(g.game.moves) for g in play(evaluator, 4, max_game_length=6)} == {6}


class BelievesInKomi:
    """Sure that whoever gets komi will win, though it plays at random."""

    input_features = "tactical"

    def evaluate(self, planes, komi):
        zeros = np.zeros((len(planes), 26), np.float32)
        return Prediction(zeros, np.tanh(komi), zeros[:, 0].copy(), zeros[:, 1:])


@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_hopeless_games_are_resigned_but_some_are_played_out(search):
    config = dataclasses.replace(MINIGO, search=search, resign_threshold=-0.9, num_readouts=12)
    games = play(BelievesInKomi(), 40, config, resign_disable_pct=0.3)
    resigned, tested = [g for g in games if g.game.resigned], [g for g in games if g.bleakest]
    assert len(resigned) > 10
    assert len(tested) > 4
    for played in resigned:
        assert played.game.resigned == colour_of_move(len(played.game.moves))
        assert played.game.result.endswith("+R")
    for played in tested:
        assert Position.after(played.game).is_over()
        assert colour_of_move(played.bleakest.move_number) != -played.game.winner
    shard = shards.decode([record for g in games for record in shards.encode_game(g)])
    assert [g.resigned for g in shard.games] == [bool(g.game.resigned) for g in games]
    measured = [g.bleakest for g in shard.games if g.bleakest is not None]
    assert measured == pytest.approx([g.bleakest.value for g in tested])
    assert shard.examples.ownership_weight.sum() == sum(
        len(g.value) for g in games if not g.game.resigned
    )


def test_the_threshold_moves_to_the_wanted_share_of_mistakes():
    assert resignation.bleakest({0: 0.1, 1: -0.9, 2: -0.4, 3: 0.0}, winner=1) == (-0.4, 2)
    lows = np.linspace(-1, 0, 101).tolist()
    assert resignation.calibrate(lows, -0.8, 0.05) == pytest.approx(-0.95)
    assert resignation.false_share(lows, -0.955) == pytest.approx(5 / 101)
    assert resignation.calibrate(lows[:10], -0.8, 0.05) == -0.8
    assert resignation.calibrate(lows, -0.8, 0) == -0.8
    assert resignation.calibrate(lows, resignation.NEVER, 0.05) == resignation.NEVER
    assert resignation.calibrate([0.0] * 100, -0.8, 0.05) == -0.5
