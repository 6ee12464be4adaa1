import os
import sys

import numpy as np
import pytest

from minigo import sgf
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.game import WHITE, Game
from minigo.inference.cpu_evaluator import CpuEvaluator
from minigo.selfplay import SelfPlay, value_targets
from tests.helpers import lively_model, play_games, replay_sgf, run_process
from tests.reference.go import NaiveGame


def test_value_targets():
    targets = value_targets(np.array([0.0, -1.0]), outcome=1, outcome_weight=0.4)
    # later = [0.85 * 0.7, -0.15 + 0.85]
    np.testing.assert_allclose(targets, [0.4 + 0.6 * 0.595, 0.4 + 0.6 * 0.7], rtol=1e-6)


def test_sharpness_raises_the_search_values_odds_to_its_power():
    # A value of 0.6 is odds of 4 to 1. They become 8 to 1, which is a value of 7/9.
    values = np.array([0.6, 0.0, -1.0])
    sharp = value_targets(values, outcome=-1, outcome_weight=0.4, sharpness=1.5)
    np.testing.assert_allclose(sharp, value_targets(np.array([7 / 9, 0, -1]), -1, 0.4), rtol=1e-6)


def test_sharpness_changes_only_the_value_targets(games):
    for plain, sharp in zip(games, play_games(12, value_sharpness=1.5), strict=True):
        assert (sharp.game, sharp.estimates) == (plain.game, plain.estimates)
        expected = value_targets(np.array(plain.estimates), plain.game.winner, 0.4, sharpness=1.5)
        np.testing.assert_array_equal(sharp.value, expected[plain.move_numbers])
        assert (sharp.value != plain.value).any()


def test_every_lesson_fits_the_game_as_the_naive_rules_replay_it(games):
    for played in games:
        naive = [NaiveGame(5, played.game.komi)]
        for action in played.game.moves:
            assert naive[-1].legal_moves()[action]
            naive.append(naive[-1].play(action))
        assert played.game.score == naive[-1].score()
        assert (played.ownership == naive[-1].ownership().ravel()).all()
        for row, number in enumerate(played.move_numbers):
            assert (played.planes[row] == naive[number].planes()).all()
            assert played.legal[row].tolist() == naive[number].legal_moves()
        np.testing.assert_allclose((played.policy * played.legal).sum(axis=1), 1, atol=1e-5)
        assert np.sign(played.value[-1]) == played.game.winner or played.game.winner == 0


def test_games_are_distinct_and_repeat_with_their_seed(games):
    assert len({played.game.moves for played in games}) == 12
    assert len({played.game_id for played in games}) == 12
    assert [played.game for played in play_games(12)] == [played.game for played in games]


def test_slots_are_refilled_until_exactly_the_wanted_games_are_played():
    assert len(play_games(7, parallel_games=3)) == 7


def test_komi_varies_by_half_points_unless_it_is_fixed(games):
    komis = {played.game.komi for played in games}
    assert len(komis) > 2
    assert all(komi * 2 % 1 == 0 for komi in komis)
    assert {played.game.komi for played in play_games(5, komi=3, komi_stddev=0)} == {3}


def test_decided_games_are_played_out_with_few_searches():
    class Certain(CpuEvaluator):
        def evaluate(self, planes, komi=None):
            black_wins = np.where(planes[:, 0, 0, 12], 1, -1).astype(np.float32)
            return super().evaluate(planes, komi)._replace(value=black_wins)

    games = SelfPlay(SelfPlayConfig(), SearchConfig(4), np.random.default_rng(0), 1)
    evaluator = Certain(lively_model())
    while not (finished := games.step(evaluator)):
        pass
    assert finished[0].move_numbers[:4].tolist() == [0, 1, 2, 3]
    assert len(finished[0].move_numbers) < len(finished[0].game.moves) / 2


@pytest.mark.parametrize("size", [5, 9, 19])
def test_sgfmill_replays_our_sgf(size):
    for played in play_games(2, size):
        root, board, actions = replay_sgf(sgf.dumps(played.game))
        assert tuple(actions) == played.game.moves
        assert (root.get("KM"), root.get("RE")) == (played.game.komi, played.game.result)
        # Once the dead stones are lifted, sgfmill counts the same score.
        for colour, (row, col) in board.list_occupied_points():
            if played.ownership[(size - 1 - row) * size + col] != {"b": 1, "w": -1}[colour]:
                board.board[row][col] = None
        assert board.area_score() - played.game.komi == played.game.score


def test_names_stay_text_in_sgf():
    name = "a]b\\;B[aa] 李"
    game = Game(9, 7, (0, 81), resigned=WHITE, black=name, white="bad \udcff byte")
    root, _, actions = replay_sgf(sgf.dumps(game))
    assert (root.get("PB"), root.get("RE"), actions) == (name, "B+R", [0, 81])


PLAIN_PYTHON = """
import numpy as np
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import Prediction
from minigo.go.position import Position
from minigo.selfplay import SelfPlay

class Noise:
    input_features = "mlperf07"
    rng = np.random.default_rng(0)
    def evaluate(self, planes, komi):
        draws = self.rng.uniform(-1, 1, (28, len(planes))).astype(np.float32)
        return Prediction(draws[2:].T.copy(), draws[0], draws[1], None)

games = SelfPlay(SelfPlayConfig(5), SearchConfig(12), np.random.default_rng(0), 2)
while not games.done:
    for played in games.step(Noise()):
        print(played.game)
corners = Position(19)
for action in (0, 1, 360, 19, 18, 359, 342, 341):
    corners.play(action)
print(corners.planes().sum(), corners.planes("agz").sum(), corners.score())
"""


def test_plain_python_plays_the_same_games_without_a_bad_index():
    compiled, plain = (
        run_process("-W", "error", "-c", PLAIN_PYTHON, program=[sys.executable], env=environment)
        for environment in (os.environ, os.environ | {"NUMBA_DISABLE_JIT": "1"})
    )
    assert (plain.returncode, plain.stderr) == (0, "")
    assert plain.stdout == compiled.stdout
