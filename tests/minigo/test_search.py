import numpy as np
import pytest

from minigo.config import SearchConfig
from minigo.errors import InputError
from minigo.evaluator import Prediction
from minigo.game import to_gtp
from minigo.go import scoring
from minigo.go.board import BOARD, new_boards
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.search.batch import SKIP, Search
from minigo.search.gumbel import scheduled_visits
from tests.helpers import drawn, lively_model, random_game
from tests.reference import gumbel as reference


class PlaneEvaluator:
    """Likes the points of one plane and knows nothing else, so it has all eight symmetries."""

    input_features = "tactical"

    def __init__(self, plane=0, strength=0.0):
        self._plane, self._strength = plane, strength
        self.batches = []

    def evaluate(self, planes, komi=None):
        self.batches.append(len(planes))
        points = planes[..., self._plane].reshape(len(planes), -1) * np.float32(self._strength)
        zeros = np.zeros(len(planes), np.float32)
        return Prediction(np.pad(points, [(0, 0), (0, 1)]), zeros, zeros, 0 * points)


def search(boards, evaluator, config, explore=False, seed=0):
    boards = np.array(boards, BOARD)
    trees = Search(config, int(boards[0].width), len(boards), np.random.default_rng(seed))
    return trees.run(boards, evaluator, np.full(len(boards), config.num_readouts), explore)


@pytest.mark.parametrize(
    ("candidates", "visits"),
    [
        (8, [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3]),
        (4, [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]),
        (3, [0, 0, 0, 1, 1, 2, 2]),
        (16, [0, 0, 0]),
        (1, [0, 1, 2]),
    ],
)
def test_sequential_halving(candidates, visits):
    assert [scheduled_visits(candidates, len(visits), i) for i in range(len(visits))] == visits


@pytest.mark.parametrize(("readouts", "explore"), [(1, True), (16, True), (16, False), (70, True)])
def test_search_matches_the_naive_formulas(readouts, explore):
    config = SearchConfig(num_readouts=readouts, use_random_symmetry=False)
    evaluator = CpuEvaluator(lively_model())
    cases = [
        (position.board.copy(), naive)
        for seed in range(3)
        for position, naive in random_game(5, seed, 50, fill_eyes=False)
        if len(naive.moves) % 6 == seed and not naive.has_ended()
    ]
    result = search([board for board, _ in cases], evaluator, config, explore)
    noise = -np.log(np.random.default_rng(0).standard_exponential((len(cases), 26))) * explore
    for row, (_, naive) in enumerate(cases):
        action, policy, value = reference.search(naive, evaluator, config, noise[row])
        assert result.action[row] == action
        np.testing.assert_allclose(result.policy[row], policy, atol=1e-5)
        assert result.value[row] == pytest.approx(value, abs=1e-5)
    assert (result.evaluations <= readouts).any() or readouts == 1, "no readout ended a game"


def test_a_deeper_search_weighs_its_values_less_unless_the_scale_is_given():
    weights = [SearchConfig(readouts).q_weight for readouts in (1, 32, 128, 200, 10_000)]
    assert weights == pytest.approx([0.4, 0.4, 0.2, 0.16, 0.16])
    assert [SearchConfig(200, q_scale=given).q_weight for given in (0, 0.4)] == [0, 0.4]


def test_the_last_tree_saves_evaluations_and_changes_no_result():
    config, evaluator = SearchConfig(use_random_symmetry=False), CpuEvaluator(lively_model())
    boards, readouts = new_boards(3, 5, 0.5), np.full(3, 16)
    boards["komi"] = -5, 0.5, 5
    trees, evaluations = Search(config, 5, 3, np.random.default_rng(0)), np.zeros(2)
    for _ in range(30):
        kept, fresh = trees.run(boards, evaluator, readouts), search(boards, evaluator, config)
        assert (kept.policy == fresh.policy).all()
        assert (kept.value == fresh.value).all()
        evaluations += kept.evaluations.sum(), fresh.evaluations.sum()
        boards[scoring.advance(boards, kept.action)] = new_boards(1, 5, 0.5)
    assert evaluations[0] < 0.9 * evaluations[1]
    other = CpuEvaluator(lively_model(seed=1))
    assert (trees.run(boards, other, readouts).value == search(boards, other, config).value).all()


def test_the_policy_is_turned_back_from_every_symmetry():
    position = drawn("""
        X O . . .
        . X . . .
        . . . . .
        . . . . .
        . . . O .
    """)
    likes_captures = PlaneEvaluator(plane=14, strength=9)
    result = search([position.board] * 64, likes_captures, SearchConfig(num_readouts=1))
    assert {to_gtp(action, 5) for action in result.action} == {"C5"}


@pytest.mark.parametrize(("komi", "passes"), [(0.5, True), (7.5, False)])
def test_it_answers_a_pass_with_a_pass_only_if_that_wins(komi, passes):
    position = drawn("\n".join([". . X O ."] * 5), to_play=-1, komi=komi)
    position.play(25)
    config = SearchConfig(num_readouts=64, num_candidates=26)
    result = search([position.board], PlaneEvaluator(), config)
    assert (result.action[0] == 25) == passes


def test_eyes_and_early_passes_are_left_out_unless_asked_for():
    position = drawn("""
        . X . . .
        X X . . .
        . . . . .
        . . . O O
        . . . O .
    """)
    strict = search([position.board], PlaneEvaluator(), SearchConfig()).prior[0]
    loose = search([position.board], PlaneEvaluator(), SearchConfig(fill_eyes=True)).prior[0]
    assert strict[0] == strict[25] == 0
    assert loose[0] > 0


def test_noise_samples_first_moves_in_proportion_to_the_prior():
    evaluator, config = CpuEvaluator(lively_model()), SearchConfig(1, use_random_symmetry=False)
    result = search(new_boards(3000, 5, 7.5), evaluator, config, explore=True)
    shares = np.bincount(result.action, minlength=26) / 3000
    np.testing.assert_allclose(shares, result.prior[0], atol=0.025)


def test_games_share_batches_and_keep_their_own_budgets():
    evaluator, boards = PlaneEvaluator(), new_boards(4, 9, 7.5)
    trees = Search(SearchConfig(num_readouts=3), 9, 4, np.random.default_rng(0))
    result = trees.run(boards, evaluator, np.array([3, SKIP, 0, 1]))
    assert evaluator.batches == [3, 2, 1, 1]
    assert result.evaluations.tolist() == [4, 0, 1, 2]
    assert (boards["num_moves"] == 0).all()


def test_a_long_search_stays_finite():
    *_, (position, _) = random_game(5, seed=2, length=22, fill_eyes=False)
    result = search([position.board], CpuEvaluator(lively_model()), SearchConfig(30_000))
    assert result.policy.sum() == pytest.approx(1)
    assert position.legal_moves()[result.action[0]]


def test_a_diverged_network_is_refused():
    with pytest.raises(InputError, match="not finite"):
        search(new_boards(1, 5, 0), PlaneEvaluator(strength=np.nan), SearchConfig())


def test_trees_past_the_memory_limit_are_refused():
    with pytest.raises(InputError, match="--num_readouts"):
        Search(SearchConfig(num_readouts=1_000_000), 19, 32, np.random.default_rng())
