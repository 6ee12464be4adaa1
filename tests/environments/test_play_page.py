"""The page of `minigo play`, in Chromium. `complaints` fails a test on any console error."""

import re
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from sgfmill import boards, sgf, sgf_moves

import minigo
from minigo import rule_sets
from minigo.game import from_gtp, to_gtp
from minigo.sgf import reading
from tests.helpers import BLUNDER, HOSTILE, serving

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
SETTLED = re.compile("Your move|leads by|wins by")


class Mode:
    """One of the page's three, as its user sees it."""

    def __init__(self, page, name, size=9):
        self.page, self.size, self.root = page, size, page.locator(f"#{name}")
        page.click(f"[data-mode={name}]")
        expect(self.root.locator(".star").first).to_be_attached()

    def __getitem__(self, part):
        return self.root.locator(f"[data-part={part}]")

    @property
    def stones(self):
        return self.root.locator(".stone")

    def spot(self, vertex):
        """Where the board's own lines cross."""
        self["board"].scroll_into_view_if_needed()
        box, last = self.root.locator(".edge").bounding_box(), self.size - 1
        row, col = divmod(from_gtp(vertex, self.size), self.size)
        return box["x"] + box["width"] * col / last, box["y"] + box["height"] * row / last

    def click(self, vertex):
        self.page.mouse.click(*self.spot(vertex))

    def new_game(self, **choices):
        self["newGame"].click()
        for name, value in choices.items():
            field = self.root.locator(f"[name={name}]")
            (field.fill if name == "komi" else field.select_option)(str(value))
        self["start"].click()
        expect(self["dialog"]).to_be_hidden()
        self.size = choices.get("size", self.size)

    def answered(self, moves):
        """Waits until a game that had so many moves has two more, or has ended."""
        later = f"move ({moves + 1}|{moves + 2})$"
        expect(self["facts"]).to_contain_text(re.compile(later))
        expect(self["status"]).to_contain_text(SETTLED)

    def downloaded(self):
        with self.page.expect_download() as download:
            self["download"].click()
        return Path(download.value.path()).read_bytes()

    def fits_the_screen(self):
        return self.page.evaluate("document.documentElement.scrollWidth <= screen.width")


@pytest.fixture(scope="module")
def url():
    with serving("--num_readouts=16", "--search_threads=1", "--seed=1") as (address, _):
        yield address


@pytest.fixture
def visit(open_page, url):
    def visit(name, address=url, **options):
        page = open_page(**options)
        page.goto(address)
        page.wait_for_selector("[data-mode][aria-current=true]")
        return Mode(page, name)

    return visit


def test_a_whole_game_is_played_counted_corrected_and_downloaded(visit):
    play, adviser = visit("play"), minigo.load_model("allboards")
    # With this komi the model is ahead, and so plays on to the end.
    play.new_game(size=9, komi=20.5, rules="Chinese")
    position = minigo.Position(9, 20.5)
    position.rules = rule_sets.named("chinese")
    while "Your move" in (status := play["status"].inner_text()):
        if reply := re.match(r"White (?:played (\w+)|passed)", status):
            position.play(from_gtp(reply[1] or "pass", 9))
        before, action = int(position.board.num_moves), minigo.choose_move(position, adviser, 16)
        position.play(action)
        if action == 81:
            play["pass"].click()
        else:
            play.click(to_gtp(action, 9))
        play.answered(before)
    assert "leads by" in status
    expect(play.stones).to_have_count(int(np.count_nonzero(position.stones)))

    dead = play.root.locator(".dead")
    count, chain = dead.count(), max(position.chains(), key=len)
    play.click(to_gtp(chain[0], 9))
    expect(dead).to_have_count(count + len(chain))
    assert play["status"].inner_text() != status
    play.page.reload()
    expect(dead).to_have_count(count + len(chain))
    play.click(to_gtp(chain[0], 9))
    expect(play["status"]).to_have_text(status)
    play["accept"].dblclick(delay=100)
    expect(play["status"]).to_contain_text("wins by")

    game = sgf.Sgf_game.from_bytes(play.downloaded())
    board, moves = sgf_moves.get_setup_and_moves(game)
    for colour, point in moves:
        if point:
            board.play(*point, colour)
    alive, gone = boards.Board(9), set()
    for stone in dead.all():
        gone.add((8 - int(stone.get_attribute("cy")), int(stone.get_attribute("cx"))))
    points = [
        [p for c, p in board.list_occupied_points() if c == x and p not in gone] for x in "bw"
    ]
    alive.apply_setup(*points, [])
    score = alive.area_score() - game.get_komi()
    assert game.get_root().get("RE") == f"{'B' if score > 0 else 'W'}+{abs(score):g}"
    black, white = map(float, play["sheet"].locator("tr").last.locator("td").all_inner_texts())
    assert (black - white, [point for _, point in moves[-2:]]) == (score, [None, None])

    play["study"].click()
    expect(play.page.locator("#study [data-part=position]")).to_have_text(f"Move 0 of {len(moves)}")


def test_a_handicap_game_on_19x19_by_touch_survives_a_reload(visit):
    play = visit("play", **PHONE)
    play.new_game(size=19, handicap=4, rules="Japanese")
    expect(play["status"]).to_contain_text("White played")
    expect(play["facts"]).to_have_text("Japanese rules · komi 0.5 · handicap 4 · move 1")
    assert (play.stones.count(), play.root.locator(".star").count()) == (5, 9)
    play.page.touchscreen.tap(*play.spot("A1"))  # The first tap only aims.
    assert (play.root.locator(".ghost").count(), play.stones.count()) == (1, 5)
    play.page.touchscreen.tap(*play.spot("A1"))
    play.answered(1)
    shown = play["board"].locator("g").nth(1).inner_html()
    play.page.reload()
    expect(play.stones).to_have_count(7)
    assert play["board"].locator("g").nth(1).inner_html() == shown
    assert play.fits_the_screen()

    play["resign"].dblclick()
    expect(play["resign"]).to_have_text("Really resign?")
    play["resign"].tap()
    expect(play["status"]).to_have_text("White wins by resignation.")
    (record,) = reading.read(play.downloaded())
    assert (record.handicap, record.result, record.players) == (4, (-1, None), ("You", "allboards"))
    assert sorted(to_gtp(x, 19) for x in record.steps[0].points) == ["D16", "D4", "Q16", "Q4"]
    assert to_gtp(record.moves[1].action, 19) == "A1"


def test_the_keyboard_plays_and_two_tabs_leave_each_other_alone(visit, url):
    play = visit("play")
    other = play.page.context.new_page()
    other.goto(url)
    other.wait_for_selector("[data-mode][aria-current=true]")
    second = Mode(other, "play")
    second.new_game(size=13, colour=-1)
    expect(second["status"]).to_contain_text("Black played")

    play["board"].focus()
    for key in ("ArrowUp", "ArrowLeft", "ArrowUp", "Enter"):
        play.page.keyboard.press(key)
    play.answered(0)
    play.page.keyboard.press("Enter")
    expect(play["notice"]).to_have_text("D6 is taken.")
    play.page.keyboard.press("h")
    expect(play["status"]).to_contain_text("Hint: ")
    expect(play.root.locator(".choice.best")).to_have_count(1)
    play.page.keyboard.press("u")
    expect(play.stones).to_have_count(0)
    other.reload()
    expect(second.stones).to_have_count(1)


def test_a_long_search_neither_freezes_the_page_nor_comes_back_after_undo(visit):
    with serving("--num_readouts=1000000") as (address, _):
        play = visit("play", address)
        play.click("E5")
        expect(play["status"]).to_have_text("White is thinking…")
        play["undo"].click()
        expect(play["status"]).to_have_text("Your move.")
        play.click("C3")
        play.page.reload()
        expect(play["status"]).to_have_text("White is thinking…")
        assert play.stones.count() == 1
        play.page.close()


def test_an_uploaded_file_is_reviewed_and_branched_from(visit, tmp_path, complaints):
    facts = f"SZ[9]CA[UTF-8]PB[{HOSTILE}]C[{HOSTILE}]LB[cc:<b>]TR[aa:bc]"
    (tmp_path / "game.sgf").write_text(BLUNDER.replace("SZ[9]", facts) + "(;GM[1]SZ[5];B[cc])")
    study = visit("study")
    with study.page.expect_file_chooser() as chooser:
        study["open"].click()
    chooser.value.set_files(tmp_path / "game.sgf")
    expect(study["comment"]).to_have_text(HOSTILE)
    expect(study["progress"]).to_be_empty()
    assert study.page.locator("img, b").count() == 0
    assert study.root.locator("path.mark").count() == 6
    assert study.root.locator(".label").text_content() == "<b>"
    assert len(study.root.locator("polyline.lead").get_attribute("points").split()) == 9

    expect(study["mistakes"].locator(".row").first).to_contain_text("5. Black A9")
    # The graph is redrawn with each answer, so its mark is found and measured in one step.
    across = study["graph"].evaluate("(graph) => graph.querySelector('.mistake').cx.baseVal.value")
    study["graph"].click(position={"x": across, "y": 20})
    expect(study["position"]).to_contain_text(re.compile("Move 5 of 8: Black A9, .* worse than"))
    study["showOwners"].check()
    expect(study.root.locator(".owner").first).to_be_attached()
    study["choices"].locator(".row").first.hover()
    expect(study.root.locator(".foreseen").nth(1)).to_be_attached()

    study["back"].click()
    expect(study["position"]).to_contain_text("Move 4 of 8")
    study.click("C7")
    expect(study["position"]).to_contain_text("Move 5 of 5: Black C7")
    assert study["branches"].locator("button").all_inner_texts() == ["A9", "C7"]
    study.page.keyboard.press("ArrowUp")
    expect(study["position"]).to_contain_text("Move 5 of 8: Black A9")
    with study.page.expect_event("dialog") as question:
        study["games"].select_option(index=1)
    question.value.dismiss()
    assert [each.message[:17] for each in complaints] == ["Drop your changes"]
    complaints.clear()
    assert len(sgf.Sgf_game.from_bytes(study.downloaded()).get_main_sequence()[4]) == 2
    study["games"].select_option(index=1)
    expect(study["position"]).to_have_text("Move 0 of 1")
    study.page.keyboard.press("End")
    study.page.reload()
    expect(study["position"]).to_contain_text("Move 1 of 1: Black C3")


def test_games_are_pasted_and_dropped_and_illegal_moves_are_explained(visit):
    study = visit("study", **PHONE)
    study["paste"].click()
    study.root.locator("textarea").fill(
        "(;SZ[5]KM[1];B[ba];W[ca];B[ab];W[db];B[bc];W[cc];B[ee];W[bb];B[cb])"
    )
    study.root.locator("dialog .main").click()
    expect(study["position"]).to_have_text("Move 0 of 9")
    study.size = 5
    study["last"].click()
    expect(study["seats"]).to_contain_text("Captures: 1")
    study.click("B4")
    expect(study["notice"]).to_contain_text("That is the ko rule")
    study.click("A5")
    expect(study["notice"]).to_contain_text("A5 is illegal: it is suicide")
    assert study.fits_the_screen()

    drop = """(text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "dropped.sgf"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    study.page.evaluate(drop, "no game")
    expect(study["notice"]).to_have_text("Cannot open dropped.sgf: it holds no SGF game.")
    assert study.stones.count() == 8
    study.page.click("[data-mode=play]")
    study.page.evaluate(drop, BLUNDER)
    expect(study["position"]).to_have_text("Move 0 of 8")
    expect(study.root).to_be_visible()


def test_two_generations_are_watched_and_a_new_one_arrives(visit, stored_run):
    newest = stored_run.newest_generation()
    with serving(stored_run.root, "--num_readouts=16") as (address, _):
        watch = visit("watch", address)
        stored_run.model(newest + 1).write_bytes(stored_run.model(newest).read_bytes())
        expect(watch["newest"]).to_contain_text(f"Generation {newest + 1}")
        watch["pace"].select_option("0")
        watch.new_game(blackModel=f"0-{newest + 1}", whiteModel="0-0", whiteReadouts=1)
        expect(watch["status"]).to_contain_text("wins by")
        (record,) = reading.read(watch.downloaded())
        assert record.players == (f"stored #{newest + 1}", "stored #0")
        assert watch.stones.count() == np.count_nonzero(record.final_position().stones) > 0
        watch.page.close()


def test_a_lost_server_is_shown_and_the_game_goes_on_with_the_next(visit, complaints):
    with serving("--num_readouts=1") as (address, _):
        play = visit("play", address)
        play.click("E5")
        play.answered(0)
    expect(play.page.locator("#lost")).to_contain_text("does not answer")
    with serving(f"--port={re.search(r':([0-9]+)', address)[1]}") as (again, _):
        expect(play.page.locator("#lost")).to_contain_text("was started again")
        play.page.goto(again)
        expect(play.stones).to_have_count(2)
        expect(play.page.locator("#lost")).to_be_hidden()
        play.page.close()
    assert all("Failed to load resource" in complaint.text for complaint in complaints)
    complaints.clear()
