"""The graph search, against a naive one, and on several threads."""

import dataclasses
import os
import sys
import threading

import numpy as np
import pytest

from minigo import InputError, MatchConfig, load_model, play_match, self_play
from minigo.config import SearchConfig
from minigo.errors import DivergedModelError
from minigo.evaluator import UniformEvaluator
from minigo.go.position import Position
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.search.graph.formulas import Tuning
from minigo.search.graph.searcher import GraphSearcher
from minigo.search.graph.store import NONE
from tests.helpers import lively_model, random_game, run_process
from tests.reference.graph import NaiveGraph

GRAPH = SearchConfig(search="graph", fill_eyes=True, pass_early=True, use_random_symmetry=False)
ONE_AT_A_TIME = dataclasses.replace(GRAPH, parallel_readouts=1)


@pytest.fixture(scope="module")
def evaluator():
    return CpuEvaluator(lively_model())


def searcher_for(evaluator, config=GRAPH, memory=1 << 22, size=5, **options):
    return GraphSearcher(evaluator, config, size, memory, np.random.default_rng(0), **options)


def search(searcher, position, readouts, bans=None):
    searcher.start(position, bans)
    with searcher.helped(readouts):
        while searcher.readouts < readouts:
            searcher.think(readouts - searcher.readouts)
    return searcher


def assert_sound(graph):
    """Nothing waits, and each node has the visits of its edges and one more."""
    header = graph.header[0]
    assert not graph.edges["waiting"][: header.edges].any()
    for index, node in enumerate(graph.nodes[: header.nodes]):
        at, visits, actions = node["first_edge"], 1, []
        while at != NONE:
            edge = graph.edges[at]
            assert graph.nodes[edge["child"]]["side"] == -node["side"]
            at, visits = edge["next_edge"], visits + edge["visits"]
            actions.append(edge["action"])
        assert node["visits"] == visits
        assert sorted(actions) == np.flatnonzero(graph.prior[index] < 0).tolist()


@pytest.mark.parametrize(("seed", "moves"), [(0, 14), (1, 22), (2, 30), (3, 36)])
def test_it_makes_the_readouts_of_the_naive_search(seed, moves):
    *_, (position, naive) = random_game(5, seed, moves)
    naive = naive.play(int(position.board.moves[moves - 1]))
    position.board.komi = naive.komi = 0.5
    model = load_model("bundled")
    ours = search(searcher_for(model, ONE_AT_A_TIME), position, 150)
    theirs = NaiveGraph(naive, model, Tuning())
    for _ in range(150):
        theirs.read_out()
    assert {move.action: move.visits for move in ours.candidates()} == theirs.root.visits
    assert ours.root().utility == pytest.approx(theirs.root.utility, abs=1e-5)
    assert ours.action() == ours.candidates()[0].action == theirs.action()
    assert ours.graph.header[0].nodes == len(theirs.nodes)


def test_candidates_have_the_networks_own_prior():
    *_, (position, _) = random_game(5, seed=0, length=10)
    model, priors = load_model("bundled"), []
    for temperature in (1.0, 2.0):
        searcher = searcher_for(model, tuning=Tuning(prior_temperature=temperature))
        moves = search(searcher, position, 30).candidates(at_least=26)
        priors.append({move.action: move.prior for move in moves})
    assert priors[1] == pytest.approx(priors[0], rel=1e-4)


def test_orders_of_the_same_moves_share_a_node():
    bans = np.full((2, 26), 99)
    bans[0, [0, 1]] = bans[1, [23, 24]] = 0
    sizes = {}
    for shares in (True, False):
        searcher = searcher_for(UniformEvaluator(), tuning=Tuning(transpositions=shares))
        sizes[shares] = search(searcher, Position(5, 0), 500, bans).graph.header[0].nodes
    # By ply, with the two passes that are all that is left in the end.
    assert sizes == {True: sum((1, 2, 4, 2, 1, 1, 1)), False: sum((1, 2, 4, 4, 4, 4, 4))}


@pytest.mark.parametrize("threads", [1, 3])
def test_a_whole_game_stays_legal_and_in_its_memory(evaluator, threads):
    memory, position = 300_000, Position(5, 0.5)
    searcher = searcher_for(evaluator, memory=memory, threads=threads)
    assert sum(array.nbytes for array in searcher.graph[1:]) <= memory
    readouts = 3 * len(searcher.graph.nodes)
    while not position.is_over():
        search(searcher, position, readouts if position.board.num_moves % 8 == 0 else 50)
        assert searcher.readouts in (readouts, 50)
        assert sum(searcher.visits()) == searcher.root().visits - 1 >= searcher.readouts
        offered = [move.action for move in searcher.candidates(at_least=26)]
        assert sorted(offered) == np.flatnonzero(position.legal_moves()).tolist()
        assert_sound(searcher.graph)
        position.play(searcher.action())


def test_the_next_position_keeps_its_visits_unless_komi_changes(evaluator):
    position = Position(5)
    searcher = search(searcher_for(evaluator), position, 200)
    best = searcher.candidates()[0]
    position.play(best.action)
    assert search(searcher, position, 0).root().visits == best.visits > 1
    position.board.komi += 1
    assert search(searcher, position, 0).root().visits == 1


class Meeting(UniformEvaluator):
    """Lets no thread through its first call until another has made one too."""

    def __init__(self, then=None):
        self._barrier, self._then, self.met = threading.Barrier(2, timeout=60), then, set()
        self.is_on = False

    def evaluate(self, planes, komi=None):
        if self.is_on and threading.get_ident() not in self.met:
            self.met.add(threading.get_ident())
            self._barrier.wait()
            if self._then and threading.current_thread() is not threading.main_thread():
                raise self._then
        return super().evaluate(planes, komi)


def test_threads_are_in_the_network_at_once():
    evaluator = Meeting()
    searcher = search(searcher_for(evaluator, threads=2), Position(5), 0)
    evaluator.is_on = True
    assert search(searcher, Position(5), 101).root().visits == 102
    assert len(evaluator.met) == 2


def test_a_helpers_failure_reaches_the_caller_and_spoils_no_later_search():
    evaluator = Meeting(then=KeyError("the network broke"))
    searcher = search(searcher_for(evaluator, threads=2), Position(5), 0)
    evaluator.is_on = True
    with pytest.raises(KeyError, match="broke"):
        search(searcher, Position(5), 1000)
    assert search(searcher, Position(5), 100).root().visits == 101
    assert_sound(searcher.graph)


def test_outputs_that_are_no_numbers_are_refused():
    class Diverged(UniformEvaluator):
        def evaluate(self, planes, komi=None):
            return super().evaluate(planes)._replace(value=np.full(len(planes), np.nan))

    with pytest.raises(DivergedModelError):
        search(searcher_for(Diverged()), Position(5), 10)


@pytest.mark.parametrize("komi", [-300, 300])
def test_far_ahead_or_behind_it_plays_for_points(komi):
    class CornerIsWorthFour(UniformEvaluator):
        def evaluate(self, planes, komi):
            corner = planes[:, 0, 0, 1] - planes[:, 0, 0, 5].astype(np.float32)
            plain = super().evaluate(planes)
            return plain._replace(value=np.sign(komi), score=komi + 2 * corner)

    def visits_of_the_corner(tuning):
        searcher = searcher_for(CornerIsWorthFour(), tuning=tuning)
        moves = search(searcher, Position(5, komi), 400).candidates()
        return sum(move.visits for move in moves if move.action == 0)

    assert visits_of_the_corner(Tuning()) > 100 > visits_of_the_corner(Tuning(centred_score=0.0))


def test_matches_can_use_it_and_self_play_cannot():
    match, config = MatchConfig(5, num_evaluation_games=4), SearchConfig(30, search="graph")
    assert play_match(load_model("bundled"), UniformEvaluator(), match, config, seed=0).games == 4
    with pytest.raises(InputError, match="self-play cannot use it"):
        self_play(UniformEvaluator(), 1, search=config)


PLAIN_PYTHON = """
import numpy as np
from minigo import rule_sets
from minigo.config import SearchConfig
from minigo.evaluator import UniformEvaluator
from minigo.go.position import Position
from minigo.play.search_terms import for_search
from minigo.search.graph.searcher import GraphSearcher

config, rng = SearchConfig(pass_early=True), np.random.default_rng(0)
searcher, position = GraphSearcher(UniformEvaluator(), config, 5, 0, rng), Position(5, -0.5)
position.rules = rule_sets.NAMED["japanese"]
for number, action in enumerate([12, 7, 25, 11, 25]):
    position.play(action)
    searcher.start(for_search(position, by_agreement=number < 3))
    while searcher.readouts < 40:
        searcher.think()
    print(searcher.visits(), searcher.candidates()[0].line, searcher.ownership().sum())
"""


def test_plain_python_searches_alike_without_a_bad_index():
    compiled, plain = (
        run_process("-W", "error", "-c", PLAIN_PYTHON, program=[sys.executable], env=environment)
        for environment in (os.environ, os.environ | {"NUMBA_DISABLE_JIT": "1"})
    )
    assert (plain.returncode, plain.stderr) == (0, "")
    assert plain.stdout == compiled.stdout
