"""The report of a real run and the page of a review, in Chromium."""

import shutil

import pytest

from minigo.game import to_gtp
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import BLUNDER, HOSTILE, replay_sgf, run_json


@pytest.fixture
def page(open_page):
    page, requests = open_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    yield page
    assert all(url.endswith(".html") for url in requests), requests


def test_a_game_is_stepped_through_by_keyboard_at_a_phones_width(page, commands, tmp_path):
    run = RunDirectory(tmp_path / "<b>run & 'more'")
    run_json("loop", f"--base_dir={run.root}", "--preset=tiny", "--iterations=2", "--anchor=random")
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(run.report.as_uri())  # as the loop left it
    assert page.inner_text(".name") == str(run.root)
    assert "The run has finished" in page.inner_text("header")
    assert page.locator(".plot:visible").count() == 11
    assert page.locator(".strength .logarithmic:visible").count() == 3
    page.uncheck("#logarithmic")
    assert page.locator(".strength .logarithmic:visible").count() == 0
    assert page.locator(".strength .linear:visible").count() == 3
    assert page.locator(".heat-maps figure").count() == 2
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    newest = max(run.sgf.rglob("*.sgf"))
    _, board, actions = replay_sgf(newest.read_bytes())
    page.reload()
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "logarithmic"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "board"
    assert page.locator(".stone").count() == 0
    assert page.locator(".choice").count() > 0
    assert "Black's win rate is" in page.inner_text("#position")
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert f"Move 2 of {len(actions)}: White {to_gtp(actions[1], 5)}" in page.inner_text(
        "#position"
    )
    stones = [stone.bounding_box() for stone in page.locator(".stone").all()]
    for mark in (each.bounding_box() for each in page.locator(".last").all()):  # none for a pass
        assert any(all(0 < mark[at] - x[at] < x["width"] / 2 for at in "xy") for x in stones)
    page.keyboard.press("End")
    assert page.locator(".stone").count() == len(board.list_occupied_points())
    page.uncheck("#show-owners")
    assert page.locator(".owner").count() == 0
    page.select_option("#game", index=1)
    assert page.inner_text("#position").startswith("Move 0 ")

    newest.write_text(f"(;SZ[5]CA[UTF-8]PB[{HOSTILE}];B[cc]C[{HOSTILE}];W[])")
    other = shutil.copytree(run.root, tmp_path / "other")
    path = commands.json("report", f"--base_dir={run.root}", other)["path"]
    page.goto((run.root / path).as_uri())
    assert page.locator("header").count() == 2
    page.click("#next")
    assert page.inner_text("#comment") == HOSTILE
    assert HOSTILE in page.inner_text("#game")
    assert page.locator("img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_of_a_review_agrees_with_its_json(page, commands, tmp_path):
    game = BLUNDER.replace("SZ[9]", f"SZ[9]CA[UTF-8]PB[{HOSTILE}]C[{HOSTILE}]")
    (tmp_path / "<b>.sgf").write_text(game + "(;SZ[5];B[cc])")
    path = tmp_path / "review.html"
    moves = commands.json("review", tmp_path / "<b>.sgf", f"--output={path}")["moves"]
    worst = max(moves, key=lambda move: move["points_lost"])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(path.as_uri())
    assert (
        page.inner_text("[data-part=comment]") == page.text_content(".seat.black .name") == HOSTILE
    )
    assert page.locator("img, b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    first = page.locator("[data-part=mistakes] .row").first
    name, points, better = first.locator("span").all_inner_texts()
    assert (name, better) == (f"{worst['number']}. Black {worst['move']}", worst["best"])
    assert float(points) == pytest.approx(worst["points_lost"], abs=0.06)
    first.click()
    assert page.locator(".stone").count() == worst["number"]
    assert page.locator(".better").count() == 1
    page.select_option("#game", index=1)
    page.click("[data-part=last]")
    assert page.inner_text("[data-part=position]").startswith("Move 1 of 1: Black C3")
