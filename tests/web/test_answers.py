"""What the server answers the page, without a socket or a browser."""

import contextlib
import gc
import json
import os
import weakref
from pathlib import Path

import numpy as np
import pytest

from minigo import model_file, rule_sets
from minigo.architecture import NetworkConfig
from minigo.config import EngineConfig
from minigo.game import BLACK, WHITE, from_gtp, to_gtp
from minigo.go import final_count
from minigo.play import score_sheet
from rl_loop.evaluation.evaluators import EvaluatorFactory
from rl_loop.web import app, games, searches
from rl_loop.web.roster import Roster
from rl_loop.web.searches import BusyError, Searches
from rl_loop.web.thinking import Thinker
from tests.helpers import BLUNDER, random_game

CONFIG = EngineConfig(tree_memory_mb=32, kgs_mode=True)
# On 5x5, Black has just taken the ko at B4 by playing C4.
KO = "B5 C5 A4 D4 B3 C3 E1 B4 C4"


def game_of(vertices="", size=9, rules="Chinese", komi=7.5):
    moves = [
        {"parent": at, "move": {"colour": (BLACK, WHITE)[at % 2], "action": from_gtp(x, size)}}
        for at, x in enumerate(vertices.split())
    ]
    facts = {"size": size, "komi": komi, "rules": rules, "handicap": 0, "players": ["", ""]}
    return {**facts, "nodes": [{"parent": -1}, *moves]}


class Page:
    def __init__(self, *paths):
        self.roster = Roster([Path(path) for path in paths], EvaluatorFactory())
        self.searches = Searches(CONFIG, seed=1)
        thinker = Thinker(self.roster, self.searches, seed=1)
        self.client = app.create(self.roster, thinker, app.FirstGame(9, 800)).test_client()

    def ask(self, name, status=200, **question):
        reply = self.client.post(f"/api/{name}", data=json.dumps(question))
        assert reply.status_code == status, reply.text
        return reply.json

    def think(self, name, game, readouts=16, **more):
        return self.ask(name, game=game, model="0-0", purpose="test", readouts=readouts, **more)

    def open(self, data, **options):
        return self.client.post("/api/open", data=data, query_string=options).json


@pytest.fixture
def page():
    return Page("allboards")


def test_a_position_has_its_captures_and_the_reason_for_each_illegal_point(page):
    found = page.ask("position", game=game_of(KO, 5))
    assert found["stones"] == ".XO..X.XO..XO...........X"
    assert (found["toPlay"], found["captures"]) == (WHITE, [1, 0])
    assert found["illegal"] == {
        "0": "A5 is illegal: it is suicide",
        "6": "B4 is illegal: it repeats an earlier position",
    }


@pytest.mark.parametrize("name", ["chinese", "japanese", "aga"])
def test_a_score_sheet_adds_up_to_the_count(name):
    rng = np.random.default_rng(0)
    for seed in range(30):
        *_, (position, _) = random_game(5, seed, length=30)
        position.rules = rule_sets.named(name)
        count = final_count.without(position, [x for x in position.chains() if rng.random() < 0.3])
        lines = score_sheet.of_count(position, count).lines
        assert sum(black - white for black, white in lines.values()) == count.score


def test_a_count_follows_the_rules_the_handicap_and_the_marks(page):
    text = b"(;SZ[5]KM[0.5]HA[2]RU[%s]AB[ca:ce][aa]AW[da:de][ae];W[];B[])"
    for rules, lines, result in [
        (b"Chinese", {"Territory": [9, 5], "Stones": [6, 5], "Komi": [0, 2.5]}, "B+2.5"),
        (b"Japanese", {"Territory": [9, 5], "Prisoners": [1, 0], "Komi": [0, 0.5]}, "B+4.5"),
    ]:
        game = page.open(text % rules)["game"]
        count = page.ask("count", game=game, dead=[20])
        assert (count["lines"], count["result"], count["mayMark"]) == (lines, result, True)
    assert page.ask("count", game=game, dead=[3])["dead"] == [3, 8, 13, 18, 23]
    assert not page.ask("count", game={**game, "rules": "Tromp-Taylor"}, dead=[])["mayMark"]


def test_the_model_finds_the_dead_stones(page):
    walls = b"(;SZ[9]KM[0.5]RU[Chinese]AB[ea:ei][ca:ci]AW[fa:fi][ha:hi][ae];B[];W[])"
    assert page.think("dead", page.open(walls)["game"])["dead"] == [36]


def test_openings_vary_but_stay_off_the_edge(page):
    replies = {page.think("move", game_of("E5"))["action"] for _ in range(12)}
    assert len(replies) > 1
    assert all(2 <= at <= 6 for action in replies for at in divmod(action, 9))


def test_an_analysis_goes_on_where_it_was_and_only_for_its_own_purpose(page):
    game = game_of("E5 A1")
    while (found := page.think("appraise", game, 200))["readouts"] < 200:
        pass
    assert found["choices"][0]["lead"] > 3
    assert found["choices"][0]["winRate"] > 0.6
    assert found["owners"][40] > 0.3
    assert page.think("appraise", game, 1)["readouts"] > 200
    assert page.ask("appraise", game=game, model="0-0", purpose="other")["readouts"] < 10


def test_a_graph_comes_in_slices_that_cover_the_line(page):
    game, found = page.open(BLUNDER)["game"], []
    while len(found) < 9:
        found += page.think("graph", game, first=len(found))["appraisals"]
    assert [each["toPlay"] for each in found] == [BLACK, WHITE] * 4 + [BLACK]
    assert found[5]["choices"][0]["lead"] < found[4]["leadAfterBest"] - 5


@pytest.mark.parametrize("rules", [None, "Japanese", "Tromp-Taylor"])
def test_every_question_is_answered_however_a_random_game_stands(page, rules):
    rng = np.random.default_rng(0)
    for length in range(0, 90, 9):
        played = []
        for _ in range(length):
            found = page.ask("position", game=game_of(" ".join(played), 5, rules))
            points = [at for at, x in enumerate(found["stones"]) if x == "."]
            legal = [at for at in points if str(at) not in found["illegal"]]
            played.append(to_gtp(rng.choice([*legal, 25]), 5))
        game = game_of(" ".join(played + ["pass"] * (length % 4)), 5, rules, komi=length - 40)
        illegal = page.ask("position", game=game)["illegal"]
        assert str(page.think("move", game)["action"]) not in illegal
        assert str(page.think("appraise", game)["choices"][0]["action"]) not in illegal
        assert page.think("graph", game, first=length)["appraisals"]
        count = page.ask("count", game=game, dead=page.think("dead", game)["dead"])
        assert abs(count["score"] + game["komi"]) < 25 + length + 1


def test_a_game_keeps_nothing_of_the_one_that_its_session_had_before(page):
    suicide = game_of("B5 A5 B4 E1 A3 A4", 5, rules="NZ")
    assert "choices" in page.think("appraise", suicide)
    assert "suicide" in page.think("appraise", {**suicide, "rules": None})["refusal"]


def test_files_open_with_their_notes_and_come_back_as_sgf(page):
    text = "(;GM[1]SZ[9]CA[GBK]PB[黑];B[ee]C[a\\]b](;W[cc])(;W[gg]))"
    opened = page.open(text.encode("gbk") + b"(;GM[1]SZ[99])")
    assert opened["titles"] == ["1. 黑, 9x9, 2 moves", "2. (cannot be read)"]
    assert opened["notes"] == ["it states no komi, so that is taken as 6.5"]
    assert page.open(text.encode(), pasted=1)["game"] == opened["game"]
    saved = page.ask("sgf", game=opened["game"])["text"]
    assert saved.replace("\n", "") == (
        "(;FF[4]GM[1]CA[UTF-8]SZ[9]KM[6.5]PB[黑];B[ee]C[a\\]b](;W[cc])(;W[gg]))"
    )
    assert "not a square" in page.open(b"(;GM[1])(;GM[1]SZ[99])", number=1)["notes"][0]
    assert page.open(b"words")["refusal"] == "it holds no SGF game"
    assert "larger than 4 MiB" in page.open(bytes(games.MAX_FILE_BYTES + 1))["refusal"]


def test_a_question_that_the_page_would_never_send_is_refused(page):
    game = game_of("E5")
    for wrong in ({"size": 20}, {"komi": 1e9}, {"nodes": []}, {"players": 3}):
        page.ask("position", status=400, game={**game, **wrong})
    page.ask("sgf", status=400, game={**game, "nodes": [{"parent": -1, "others": {"A]": [""]}}]})
    page.ask("move", status=400, game=game, model="0-0", purpose="", readouts=10**9)
    page.ask("no_such_question", status=404)
    assert page.client.get("/static/app.py").status_code == 404
    for wrong, cause in [
        ({"nodes": [{"parent": 0}]}, "after its parent"),
        ({"nodes": [{"parent": -1}, {"parent": 1}]}, "after its parent"),
        ({"size": 5}, "off the board"),
        ({"rules": "mine"}, "unknown rules"),
    ]:
        assert cause in page.ask("position", game={**game, **wrong})["refusal"]
    for name in (str(model_file.BUNDLED_PATH)[-64:], "bundled", "1-0"):
        assert "no longer there" in page.ask("prepare", model=name, size=9)["refusal"]


def test_a_model_says_which_boards_it_does_not_know(tmp_path):
    fixed = model_file.untrained(NetworkConfig("minigo", "agz", 5, 1, 8, 8), 0)
    model_file.save(fixed, tmp_path / "fixed")
    page = Page("bundled", tmp_path / "fixed")
    assert page.ask("prepare", model="0-0", size=9) == {"warning": None}
    assert "not on 13x13" in page.ask("prepare", model="0-0", size=13)["warning"]
    assert "only its own board" in page.ask("prepare", model="1-0", size=9)["refusal"]


def test_a_runs_generations_come_with_their_ratings_as_they_arrive(stored_run):
    page, history = Page(stored_run.root, "bundled"), stored_run.read_metrics()
    newest = history[-1]["generation"]
    first, *_, oldest, packaged = page.ask("models")["models"]
    assert first["label"] == f"Generation {newest}, {history[-1]['elo']:.0f} Elo above random"
    assert (oldest["label"], packaged["name"]) == ("Generation 0, not rated", "bundled")

    stored_run.model(newest + 1).write_bytes(stored_run.model(0).read_bytes())
    rating = {"rating": 1800, "rating_low": 1750, "rating_high": 1850, "scale": "9x9"}
    stored_run.append_metrics(
        {**history[-1], "generation": newest + 1, **rating, "rated_readouts": 16}
    )
    arrived = page.ask("models")["models"][0]
    assert arrived["label"] == f"Generation {newest + 1}, rating 1800 ±50"
    assert page.roster.opponent(arrived["id"]).model.step == 0
    os.replace(stored_run.model(newest), stored_run.model(newest + 1))  # as after a rollback
    assert page.roster.opponent(arrived["id"]).model.step > 0
    assert "no longer there" in page.ask("prepare", model=first["id"], size=5)["refusal"]


def test_sessions_are_bounded_and_a_busy_server_still_shows_positions(page):
    opponent, made = page.roster.opponent("0-0"), []
    for purpose in range(3 * searches.MAX_SESSIONS):
        with page.searches.borrow(str(purpose), opponent) as session:
            made.append(weakref.ref(session))
    tree_bytes = sum(array.nbytes for array in session.analysis.graph)
    assert searches.MAX_SESSIONS * tree_bytes < 1.1 * (CONFIG.tree_memory_mb << 20)
    gc.collect()
    assert [each() is not None for each in made] == [False] * 16 + [True] * 8

    with contextlib.ExitStack() as stack:
        for _ in range(searches.MAX_THINKING):
            stack.enter_context(page.searches.borrow("same", opponent))
        with pytest.raises(BusyError):
            stack.enter_context(page.searches.borrow("one more", opponent))
        assert page.think("move", game_of()) == {"busy": True}
        assert page.ask("position", game=game_of())["toPlay"] == BLACK
    assert "action" in page.think("move", game_of())
