"""The report's contents. `tests/environments/test_browser.py` opens it."""

import json
import re
import shutil
import time

import numpy as np
import pytest

from minigo import sgf
from minigo.sgf import commentary, reading
from rl_loop.report import charts
from rl_loop.run.status import Status


def report(commands, run):
    assert commands.json("report", f"--base_dir={run.root}")["path"] == str(run.report)
    return run.report.read_text()


def games_in(page):
    return json.loads(re.search('id="games">(.*?)</script>', page)[1])


def test_it_opens_with_a_verdict_and_the_rating_and_refers_to_nothing_outside(commands, stored_run):
    page = report(commands, stored_run)
    assert re.search("<h1>(.*)</h1>", page)[1] == "Whether it is improving cannot yet be told"
    assert f"about {stored_run.read_metrics()[-1]['elo']:.0f} Elo above random play" in page
    assert not re.search(r"https?:|src=|@import|url\(", page)


def test_ownership_is_from_blacks_side_whoever_moves(commands, stored_run):
    for game in games_in(report(commands, stored_run)):
        for frame in game["frames"][-2:]:
            stones = np.array(["O.X".index(stone) - 1 for stone in frame["stones"]])
            assert stones @ (np.array(list(frame["owners"]), int) - 4) > 0


@pytest.mark.parametrize(
    ("age", "status", "words"),
    [
        (0, (True, 0.5, 600), "10 min left"),
        (0, (True, 0), "The run is going on"),
        (9999, (True, 0.5, 600), "last heard of"),
        (0, (False, 0.25), "stopped, 25% done"),
    ],
)
def test_it_says_when_the_run_will_be_done(commands, stored_run, age, status, words):
    Status(time.time() - age, *status).save(stored_run)
    assert words in report(commands, stored_run)


def test_it_makes_do_with_what_a_run_has(commands, stored_run):
    count = len(games_in(report(commands, stored_run)))
    max(stored_run.sgf.rglob("*.sgf")).write_text("(;SZ[5];B[aa];W[aa])")
    shutil.rmtree(stored_run.models)
    stored_run.status.write_text("{")
    assert len(games_in(report(commands, stored_run))) == count - 1
    assert "move 2" in commands.err
    stored_run.metrics.unlink()
    shutil.rmtree(stored_run.sgf)
    assert "Not rated yet" in report(commands, stored_run)


def test_wrong_input_writes_nothing(commands, stored_run, tmp_path):
    assert "holds no run" in commands.refusal("report", stored_run.root, tmp_path / "absent")
    onto_data = f"--report_path={stored_run.metrics}"
    assert "must end in .html" in commands.refusal("report", stored_run.root, onto_data)
    assert "--base_dir is required" in commands.refusal("report")
    assert not list(tmp_path.rglob("*.html"))


def test_comments_carry_what_search_thought(games):
    played = games[0]
    (record,) = reading.read(sgf.dumps(played.game, commentary.comments(played)))
    for number, policy in zip(played.move_numbers, played.policy, strict=True):
        thought, rest = commentary.read(record.comments[number] + "\nmine]", 5)
        assert rest == "mine]"
        assert thought.black_wins == pytest.approx(50 * (1 + played.estimates[number]), abs=0.51)
        assert max(thought.choices.values()) == pytest.approx(100 * policy.max(), abs=0.51)
        assert all(abs(100 * policy[at] - share) < 0.51 for at, share in thought.choices.items())
    assert commentary.read("Black 5%. Search: Z9 1%.", 5)[0] is None


def test_every_point_of_a_chart_lies_inside_it():
    rng = np.random.default_rng(0)
    for scale in 10.0 ** rng.integers(-6, 12, 60):
        values = scale * rng.normal(
            rng.choice([0, 99]), rng.choice([0, 1]), rng.choice([1, 2, 999])
        )
        points = [*enumerate(values.tolist()), (1, float("nan"))]
        chart = charts.lay_out("", "", [charts.Curve("", 0, points)])
        places = np.array(re.split("[ ,]", chart.traces[0].line), float)
        assert 0 <= places.min() <= places.max() <= 100
        assert len(places) <= 802
        assert 2 <= len(chart.y_ticks) <= 7
