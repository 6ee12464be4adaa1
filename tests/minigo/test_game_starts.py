import numpy as np
import pytest

from minigo.config import SearchConfig, SelfPlayConfig
from minigo.evaluator import UniformEvaluator
from minigo.game_starts import MAX_FAIR_KOMI
from minigo.selfplay import self_play
from tests.helpers import play_games
from tests.reference.go import NaiveGame

SHORT = {"size": 9, "max_game_length": 42}


class Counter(UniformEvaluator):
    """It thinks that a stone is worth `worth` points, and the right to move half of that."""

    def __init__(self, worth):
        self.worth = worth

    def evaluate(self, planes, komi=None):
        stones = planes[..., 1].sum(axis=(1, 2), dtype=int) - planes[..., 5].sum(
            axis=(1, 2), dtype=int
        )
        lead = self.worth * (stones + 0.5) + komi
        return super().evaluate(planes)._replace(score=lead.astype(np.float32))


def fair_games(worth, games=12, **settings):
    config = SelfPlayConfig(fair_komi=True, komi_stddev=0, max_game_length=12, **settings)
    return self_play(Counter(worth), games, config, SearchConfig(1), seed=0)


@pytest.mark.parametrize(("worth", "komi"), [(5, 2.5), (-8, -4), (1000, MAX_FAIR_KOMI)])
def test_fair_komi_cancels_the_networks_lead(worth, komi):
    assert {played.game.komi for played in fair_games(worth)} == {komi}


def test_a_handicap_game_has_fair_komi_or_half_a_point():
    found = set()
    for played in fair_games(worth=6, games=80, handicap_pct=1):
        opening = played.game.moves[: played.move_numbers[0]]
        black, white = opening[::2], opening[1::2]
        assert 81 not in black
        assert white == (81,) * (len(black) - 1)
        found.add((len(black), played.game.komi))
    fair = {(stones, 6 * stones - 3) for stones in (2, 3, 4)}
    assert found == fair | {(stones, 0.5) for stones in (2, 3, 4)}


def test_without_fair_komi_a_fixed_komi_holds_in_every_game():
    games = play_games(12, komi=3, komi_stddev=0, handicap_pct=0.5, odd_opening_pct=0.5)
    assert {played.game.komi for played in games} == {3}


def test_the_share_of_wide_komi_is_as_asked():
    games = play_games(400, max_game_length=1, wide_komi_pct=0.5)
    far_off = np.mean([abs(played.game.komi - 7.5) > 4 for played in games])
    assert far_off == pytest.approx(0.5 * 0.6, abs=0.06)  # 60% of a normal lie beyond 0.53 sigma.


def test_odd_openings_vary_in_length_and_are_not_recorded():
    games = play_games(60, odd_opening_pct=0.5, **SHORT)
    lengths = [played.move_numbers[0] for played in games]
    assert 20 <= lengths.count(0) <= 40
    assert len(set(lengths)) > 10
    for played, length in zip(games, lengths, strict=True):
        assert played.move_numbers.tolist() == list(range(length, len(played.game.moves)))


@pytest.mark.parametrize("size", [5, 8])
def test_games_with_openings_fit_the_naive_rules(size):
    for played in play_games(8, size, fair_komi=True, handicap_pct=0.5, odd_opening_pct=0.5):
        naive = [NaiveGame(size, played.game.komi)]
        for action in played.game.moves:
            assert naive[-1].legal_moves()[action]
            naive.append(naive[-1].play(action))
        assert played.game.score == naive[-1].score()
        assert played.move_numbers[0] > 0
        assert (played.planes[0] == naive[played.move_numbers[0]].planes()).all()


@pytest.mark.parametrize("search", ["gumbel", "puct"])
@pytest.mark.parametrize("limit", [1, 2, 3])
def test_the_shortest_games_have_a_record_after_their_opening(limit, search):
    config = SelfPlayConfig(
        max_game_length=limit, fastplay_frequency=1, handicap_pct=0.5, odd_opening_pct=0.5
    )
    games = self_play(UniformEvaluator(), 8, config, SearchConfig(2, search=search), seed=0)
    assert [len(played.move_numbers) for played in games] == [1] * 8
