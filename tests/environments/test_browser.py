"""The report of a real run, in Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from minigo.game import to_gtp
from rl_loop.run.run_directory import RunDirectory
from tests.helpers import replay_sgf, require, run_json

HOSTILE = "</script><img src=x onerror=alert(1)> {{ 7 * 7 }} é"
OFFLINE = ["--disable-quic", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture
def page():
    program = require(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        page, complaints, requests = browser.new_context(offline=True).new_page(), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        browser.close()
    assert not complaints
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
