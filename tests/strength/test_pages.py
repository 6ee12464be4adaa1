"""What `status` and the report show of a run on the fixed scale."""

import random
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from rl_loop.report import charts, smoothing
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import STORED_RUN
from tests.rl_loop.test_damage import WRONG_VALUES
from tests.strength.simulation import SimulatedRun, learning

TOTALS = ("games", "positions", "evaluations", "examples")
SIZES = {"trunk_layers": 3, "conv_width": 32, "num_readouts": 16}


def simulated(root, seed=0, **options):
    history = SimulatedRun(learning, np.random.default_rng(seed), **options).grow_to(14)
    run = RunDirectory(root)
    run.write_metrics([x | dict.fromkeys(TOTALS, 600 * x["generation"]) | SIZES for x in history])
    return run


def test_status_and_the_report_give_one_verdict_with_no_engine_installed(
    commands, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", "")
    run = simulated(tmp_path)
    facts, last = commands.json("status", run.root), run.read_metrics(pytest.fail)[-1]
    assert (facts["rating"], facts["scale"], facts["trend"]) == (last["rating"], "9x9", "improving")
    told = commands.out
    commands.json("report", run.root)
    page = run.report.read_text()
    for words in (
        f"rated {facts['rating']:.0f} (95%: {facts['rating_low']:.0f} to",
        f"{facts['gnugo_score']:.0%} against GNU Go",
        f"{facts['gain']:+.0f} Elo",
        "It is still improving",
    ):
        assert words in told
        assert words in page
    assert {"GNU Go", "KataGo at one visit"} <= set(re.findall('"level".*<span>(.*)</span>', page))
    assert "above random play" not in page


def test_runs_on_and_off_the_scale_get_charts_of_their_own(commands, tmp_path):
    path = commands.json("report", simulated(tmp_path).root, STORED_RUN)["path"]
    titles = re.findall("<figcaption>(.*)</figcaption>", (tmp_path / path).read_text())
    assert {"Rating, by minutes", "Elo above random play, by minutes"} <= set(titles)


def test_runs_on_the_scales_of_two_boards_get_charts_of_their_own(commands, tmp_path):
    runs = [simulated(tmp_path / str(size), board_size=size).root for size in (9, 19)]
    page = (tmp_path / commands.json("report", *runs)["path"]).read_text()
    titles = set(re.findall("<figcaption>(Rating.*), by minutes</figcaption>", page))
    assert titles == {"Rating on 9x9", "Rating on 19x19"}


def test_no_wrong_value_in_a_rating_stops_a_command(commands, tmp_path):
    run, rng = simulated(tmp_path), random.Random(0)
    history = run.read_metrics()
    wrong_matches = [[{"opponent": x, "wins": 0, "losses": 0, "draws": 0}] for x in (3, "nobody")]
    for key in ("scale", "rating", "rating_low", "rated_readouts", "reference_matches", "matches"):
        for value in (*rng.sample(WRONG_VALUES, 3), *wrong_matches, "19x19"):
            run.write_metrics([*history[-4:-1], history[-1] | {key: value}])
            assert commands.json("status", run.root)["rating"] > 0
        commands.json("report", run.root)


def test_a_logarithmic_axis_gives_each_doubling_the_same_room():
    points = [(x, x) for x in (0, 0.5, 1, 2, 4, 8)]
    chart = charts.lay_out("", "", [charts.Curve("", 0, points)], logarithmic=True)
    assert [float(x.split(",")[0]) for x in chart.traces[0].line.split()[1:]] == [
        0,
        25,
        50,
        75,
        100,
    ]
    assert [tick.label for tick in chart.x_ticks] == ["0.5", "1", "2", "5"]
    long = charts.Curve("", 0, [(x, 0) for x in range(1, 9999)])
    kept = charts.lay_out("", "", [long], logarithmic=True).traces[0].curve.points
    assert (kept[:3], kept[-1], len(kept) <= 400) == (long.points[:3], long.points[-1], True)


def test_a_trend_follows_a_steady_gain_across_gaps_and_heeds_the_precise_ratings():
    def truth(age):
        return 1500 + 140 * np.log2(age)

    precise = [(age, truth(age), -30, 30) for age in (1, 2, 3, 4, 9000)]
    wild = [(3.5, truth(3.5) + 500, -900, 900), (0, 0, 0, 0)]
    ages, ratings = np.transpose(smoothing.trend_line(precise + wild))
    assert (ages[0], ages[-1]) == pytest.approx((1, 9000))
    assert ratings == pytest.approx(truth(ages), abs=2)
    assert smoothing.trend_line([(2, 5, 0, 9)]) == [(2, 5)]


def test_the_curve_is_drawn_only_for_runs_that_compare(commands, tmp_path):
    runs = [simulated(tmp_path / f"<{seed}>", seed) for seed in range(2)]
    draw = ("report", *(run.root for run in runs), f"--report_path={tmp_path / 'curve.svg'}")
    commands.json(*draw)
    picture = ElementTree.parse(tmp_path / "curve.svg").getroot()
    rated = [line for run in runs for line in run.read_metrics() if line["matches"]]
    assert len(picture.findall("{*}circle")) == len(rated)
    assert "GNU Go" in [text.text for text in picture.findall("{*}text")]

    assert "no rating on a fixed scale" in commands.refusal(*draw, STORED_RUN)
    text = runs[1].metrics.read_text()
    runs[1].metrics.write_text(text.replace('"rated_readouts": 16', '"rated_readouts": 8'))
    assert "--num_eval_readouts" in commands.refusal(*draw)
