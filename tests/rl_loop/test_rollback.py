"""`minigo rollback`, and the history that the report shows."""

import itertools
import os
import re
import shutil
import time

import numpy as np
import pytest

from dual_net import checkpoint
from minigo import model_file
from preprocessing import shards, table_cursor
from rl_loop.run import events
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.state import LoopState
from rl_loop.run.status import Status
from tests.helpers import run_json

FLAGS = ("--preset=tiny", "--workers=1", "--games_per_generation=24", "--num_evaluation_games=2")


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """Five generations, of which the last two or three have a larger network."""
    run = RunDirectory(tmp_path_factory.mktemp("rollback") / "run")
    flags = (*FLAGS, "--grow=60:2x24:8", "--sgf_every=2", "--iterations=5")
    run_json("loop", f"--base_dir={run.root}", *flags)
    return run


@pytest.fixture
def run(grown, tmp_path):
    return RunDirectory(shutil.copytree(grown.root, tmp_path / "run"))


def go_back(commands, run, generation):
    return commands.json("rollback", f"--base_dir={run.root}", f"--generation={generation}")


def contents(folder):
    return {path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def games_in(run):
    return sum(len(shards.read(path).games) for path in (run.root / "data").rglob("*.zz"))


@pytest.mark.parametrize("has_snapshots", [True, False])
@pytest.mark.parametrize("generation", [0, 2, 5])
def test_later_work_is_set_aside_and_nothing_is_deleted(commands, run, generation, has_snapshots):
    if not has_snapshots:
        shutil.rmtree(run.snapshot(0).parent)
    history, before = run.read_metrics(), contents(run.root)
    before -= {run.status.read_bytes(), run.events.read_bytes()}
    result = go_back(commands, run, generation)
    games = history[generation - 1]["games"] if generation else 0
    assert (result["generation"], result["games"]) == (generation, games)
    # Without a snapshot the games are counted back, in whole shards of at most eight.
    assert 0 <= games - games_in(run) <= (0 if has_snapshots else 7)
    assert (run.newest_generation(), run.read_metrics()) == (generation, history[:generation])
    assert before <= contents(run.root)
    assert bool(run.own_sgf_files()) <= bool(generation)

    stored, model = checkpoint.load(run.work_dir), model_file.load(run.model(generation))
    np.testing.assert_equal(stored.model.weights, model.weights)
    assert bool(stored.tensors) == (generation == 5)  # Only there is the optimiser's state left.
    found = commands.json("status", run.root)
    assert (found["state"], found["generation"], found["games"]) == ("stopped", generation, games)


def test_a_run_goes_on_from_before_its_stage_and_the_report_marks_that(commands, run):
    commands.json("loop", f"--base_dir={run.root}", "--learning_rate=0.02")
    go_back(commands, run, 1)
    assert "Still in force, from a start at generation 5: --learning_rate=0.02" in commands.out
    result = commands.json("loop", f"--base_dir={run.root}", "--iterations=2", "--komi=3")
    first, second = run.read_metrics()
    assert (second["trunk_layers"], second["conv_width"], commands.err) == (1, 16, "")
    assert second["step"] > first["step"]
    assert result["games"] == games_in(run)

    happened = [(x.event, x.generation) for x in events.read(run)]
    assert happened == [("start", 0), ("start", 5), ("rollback", 1), ("start", 1)]
    page = run.report.read_text()
    assert "--komi=3.0 (was 7.5)" in page
    assert "Started at generation 5" not in page
    linear = page[page.index('<figure class="linear">') :]
    marks = re.findall(r'class="event colour0" style="left: ([\d.]+)%"[^>]*><span>(.*?)<', linear)
    place = 100 * events.read(run)[-1].seconds / second["seconds"]
    assert float(marks[0][0]) == pytest.approx(place, abs=0.1)
    assert {label for _, label in marks} == {"2-3"}


class Crash(BaseException):
    """As a kill."""


def layout(run):
    """All files, with the rollback's own folder under one name."""
    paths = (str(path.relative_to(run.root)) for path in run.root.rglob("*") if path.is_file())
    return sorted(re.sub(r"[-\d]+-after", "after", path) for path in paths)


def test_a_crash_at_any_step_is_finished_by_the_next_command(commands, grown, run, monkeypatch):
    go_back(commands, run, 4)
    state, expected = checkpoint.load(run.work_dir).notes, layout(run)
    for step in itertools.count():
        shutil.rmtree(run.root)
        shutil.copytree(grown.root, run.root)
        calls = itertools.count()

        def crashing(call, calls=calls, step=step):
            return lambda *arguments: call(*arguments) if next(calls) != step else throw(Crash)

        with monkeypatch.context() as patch:
            for name in ("rename", "replace"):
                patch.setattr(os, name, crashing(getattr(os, name)))
            try:
                go_back(commands, run, 4)
                break
            except Crash:
                pass
        assert run.rollback_intent.exists() == (step > 0)
        commands.json("status", run.root)
        assert ("A rollback has begun" in commands.out) == (step > 0)
        if step % 2:
            commands.json("loop", f"--base_dir={run.root}", "--iterations=4")
        else:
            go_back(commands, run, 4)
        assert layout(run) == expected
        assert checkpoint.load(run.work_dir).notes == state
        assert [x.event for x in events.read(run)].count("rollback") == 1
    assert step > 12


def throw(error):
    raise error


def test_a_live_run_and_a_wrong_generation_are_refused(commands, run):
    command, before = ("rollback", f"--base_dir={run.root}"), contents(run.root)
    with run.exclusive():
        assert "a loop is running" in commands.refusal(*command, "--generation=1")
    assert "go from 0 to 5" in commands.refusal(*command, "--generation=6")
    assert "--generation is required" in commands.refusal(*command)
    assert contents(run.root) == before
    run.model(1).write_text("damaged")
    assert "000001.safetensors" in commands.refusal(*command, "--generation=1")
    Status(time.time(), True, 0.5, host="elsewhere").save(run)
    assert "a loop is running" in commands.refusal(*command, "--generation=2")
    assert not run.set_aside.exists()


def test_a_ruined_checkpoint_does_not_stand_in_the_way(commands, run):
    for path in (checkpoint.path_in(run.work_dir), *checkpoint.copies(run.work_dir)):
        path.write_text("damaged")
    games = go_back(commands, run, 3)["games"]
    assert LoopState.load(run, []).totals()["games"] == games == games_in(run)


def test_a_run_of_the_first_release_goes_back(commands, stored_run):
    assert go_back(commands, stored_run, 0)["games"] == games_in(stored_run) == 0
    assert len(list(stored_run.set_aside.rglob("*.zz"))) == 5


def test_games_in_a_table_are_set_aside_without_touching_it(table, games):
    queue, reader = table.open(), table.reader()
    queue.put(games[:4])
    earlier, then = table.game_ids(reader), dict(reader.cursor)
    queue.put(games[4:8])
    table.game_ids(reader)
    queue.put(games[8:10])  # The loop never saw these.
    for known in (then, {}):
        back = table.reader(table_cursor.rewound(known, reader.cursor, later_games=4))
        window = [game.game_id for each in back.taken() for game in back.read(each).games]
        assert (sorted(window), table.game_ids(back)) == (sorted(earlier), [])
    queue.put(games[10:])
    assert table.game_ids(table.reader(back.cursor)) == [x.game_id for x in games[10:]]
    assert len(table.game_ids()) == 12
