import dataclasses

import numpy as np
import pytest

from minigo.evaluator import UniformEvaluator
from rl_loop.benchmarks import predictions


class ByKomi(UniformEvaluator):
    """Two points of lead for each point of komi, and a sure win at ten."""

    def evaluate(self, planes, komi=None):
        return super().evaluate(planes)._replace(value=komi / 10, score=2 * komi + 3)


def test_the_slope_is_the_leads_fall_for_a_point_of_komi():
    assert predictions.komi_slope(ByKomi(), 9) == pytest.approx(2)


def test_each_position_counts_alike_in_the_tenth_of_its_prediction(games):
    def ending(played, komi, score):
        game = dataclasses.replace(played.game, komi=komi, score=score)
        return dataclasses.replace(played, game=game)

    endings = [(5, 1), (5, -1), (5, -1), (5, 0), (-10, 1)]
    found = predictions.calibration(
        ByKomi(), [ending(x, *y) for x, y in zip(games, endings, strict=False)]
    )
    real = np.average([1, 0, 0, 0.5], weights=[len(played.planes) for played in games[:4]])
    np.testing.assert_allclose(found, [(0.2, 4, 0.25, real), (0.9, 1, 1, 1)], atol=1e-6)


def test_the_command_reports_on_each_board(commands, model):
    flags = (f"--load_file={model}", "--board_sizes=5,7", "--num_games=4", "--num_readouts=2")
    result = commands.json("benchmark", "predictions", *flags)
    assert list(result["komi_slopes"]) == ["5", "7"]
    assert "in 4 games" in commands.out
    assert result["largest_error"] == max(abs(x["predicted"] - x["real"]) for x in result["rows"])
