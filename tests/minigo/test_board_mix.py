import collections
import re

import numpy as np
import pytest

from minigo import board_mix
from minigo.board_mix import BoardMix
from minigo.config import SearchConfig, SelfPlayConfig
from minigo.errors import InputError
from minigo.evaluator import UniformEvaluator
from minigo.mixed_selfplay import MixedSelfPlay, on_board


def test_mixes_are_read_with_their_weights_and_starts():
    mixes = board_mix.parse("9, 7:3/19,9@6000")
    assert mixes == (BoardMix((7, 9), (3, 1)), BoardMix((9, 19), (1, 1), games=6000))
    assert [str(mix) for mix in mixes] == ["7:3,9", "9,19"]
    assert mixes[0].describe() == "75% 7x7 + 25% 9x9"
    assert [board_mix.reached(mixes, games) for games in (5999, 6000)] == list(mixes)
    assert board_mix.all_sizes(mixes) == (7, 9, 19)
    assert board_mix.parse("none") == ()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("9x9", "'9x9'"),
        ("9,", "''"),
        ("9:0.5", "'9:0.5'"),
        ("9@1@2", "'9@1@2'"),
        ("4", "not from 5 to 19"),
        ("9,9", "twice"),
        ("9:0,13", "weight of 0"),
        ("9@5", "no @GAMES"),
        ("9/13", "needs @GAMES after 13"),
        ("9/13@7/19@7", "needs @GAMES after 19"),
    ],
)
def test_a_wrong_mix_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        board_mix.parse(text)


def test_another_board_gets_batches_and_komi_to_suit():
    config = on_board(SelfPlayConfig(board_size=9, parallel_games=32, komi_stddev=1), 18)
    assert (config.board_size, config.parallel_games, config.komi_stddev) == (18, 8, 2)


def mixed(text, num_games=None):
    config, rng = SelfPlayConfig(board_size=5, parallel_games=4), np.random.default_rng(0)
    return MixedSelfPlay(config, board_mix.parse(text)[0], SearchConfig(2), rng, num_games)


def test_each_board_gets_its_share_of_the_points_that_are_evaluated():
    points = collections.Counter()

    class Counting(UniformEvaluator):
        def evaluate(self, planes, komi=None):
            points[planes.shape[1]] += planes[..., 0].size
            return super().evaluate(planes, komi)

    playing, evaluator = mixed("5:3,9"), Counting()
    for _ in range(300):
        playing.step(evaluator)
    assert points[5] / points.total() == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(("games", "sizes"), [(1, {5: 1}), (8, {5: 6, 7: 2})])
def test_a_fixed_number_of_games_is_dealt_by_weight(games, sizes):
    playing, evaluator, finished = mixed("5:3,7", games), UniformEvaluator(), []
    while not playing.done:
        finished += playing.step(evaluator)
    assert collections.Counter(played.game.board_size for played in finished) == sizes
