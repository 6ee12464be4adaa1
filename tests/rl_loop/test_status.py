"""`minigo status`, the heartbeat behind it, and the run's log."""

import json
import re
import socket
import sys
import time

import pytest

from minigo import files
from rl_loop import console
from rl_loop.report.overview import Overview
from rl_loop.run import disk_use, heartbeat, log
from rl_loop.run.status import Status
from tests.helpers import run_process, wait_until

HERE = socket.gethostname()
TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  "


def status(commands, run):
    return commands.json("status", f"--base_dir={run.root}")


def test_a_finished_run_has_its_figures_and_is_not_touched(commands, stored_run):
    before = {path: path.stat().st_size for path in stored_run.root.rglob("*") if path.is_file()}
    found, last = status(commands, stored_run), stored_run.read_metrics()[-1]
    assert (found["state"], found["workers"], found["seconds_left"]) == ("finished", 0, None)
    for key in ("generation", "games", "evaluations", "seconds", "elo", "elo_low", "elo_high"):
        assert found[key] == last[key]
    assert found["games_per_minute"] == pytest.approx(60 * last["games"] / last["seconds"])
    assert found["disk_bytes"] == sum(before.values())
    assert f"{last['elo']:.0f} Elo" in commands.out
    assert {path for path in stored_run.root.rglob("*") if path.is_file()} == before.keys()


@pytest.mark.parametrize(
    ("told", "age", "is_locked", "state"),
    [
        ({"is_running": True, "host": HERE}, 0, True, "running"),
        ({"is_running": True, "host": HERE}, 999, True, "running"),
        ({"is_running": True, "host": HERE}, 0, False, "dead"),
        ({"is_running": True, "host": "elsewhere"}, 60, False, "running"),
        ({"is_running": True, "host": "elsewhere"}, 100, False, "dead"),
        ({"is_running": True, "host": "elsewhere"}, 100, True, "dead"),
        ({"is_running": True}, 600, True, "running"),
        ({"is_running": True}, 600, False, "dead"),
        ({"is_running": False}, 0, False, "stopped"),
        ({"is_running": False}, 0, True, "running"),
        ({"is_running": False, "error": "training diverged"}, 0, False, "dead"),
    ],
)
def test_status_and_the_report_agree_on_the_state(
    commands, stored_run, tmp_path, told, age, is_locked, state
):
    Status(time.time() - age, progress=0.5, **told).save(stored_run)
    with files.exclusive(stored_run.work_dir if is_locked else tmp_path, "in use"):
        assert status(commands, stored_run)["state"] == state
        assert commands.json("report", stored_run.root)["state"] == state
    page = stored_run.report.read_text()
    assert ("<h1>The run is dead</h1>" in page) == (state == "dead")
    assert ("cannot yet be told</h1>" in page) == (state != "dead")
    assert told.get("error", "") in page


def test_a_loop_that_ends_well_while_somebody_looks_is_not_dead(stored_run):
    read_just_before = Status(time.time() - 1, True, 0.9, host=HERE)
    Status(time.time(), False, 1.0, host=HERE).save(stored_run)
    assert Overview.of(stored_run, [], read_just_before).state == "finished"


def test_a_running_loop_is_ahead_of_its_metrics(commands, stored_run):
    last = stored_run.read_metrics()[-1]
    live = {"seconds": last["seconds"] + 600, "games": last["games"] + 50, "workers": 3}
    stalled = "1 of 4 published no game in 600 s"
    Status(time.time() - 30, True, 0.5, 630, stalled, "elsewhere", 7, **live).save(stored_run)
    found = status(commands, stored_run)
    assert (found["games"], found["workers"]) == (live["games"], 3)
    assert found["games_per_minute"] == pytest.approx(5)
    assert 590 < found["seconds_left"] <= 600
    assert found["alarms"] == ["stalled workers"]
    assert "process 7 on elsewhere" in commands.out


def test_a_run_too_large_to_measure_has_the_loops_figure(commands, stored_run, monkeypatch):
    Status(time.time(), False, 1, disk_bytes=10**10).save(stored_run)
    assert disk_use.measure(stored_run.root, seconds=-1) == (0, False)
    monkeypatch.setattr("rl_loop.commands.status._MEASURING_SECONDS", -1)
    assert status(commands, stored_run)["disk_bytes"] == 10**10
    assert "at least 10.0GB" in commands.out


def test_it_loads_neither_tensorflow_nor_numba(stored_run):
    script = (
        "import sys; from rl_loop import cli; cli.main(sys.argv[1:]); "
        "print(sorted({'tensorflow', 'keras', 'jax', 'numba'} & set(sys.modules)))"
    )
    done = run_process("status", stored_run.root, program=[sys.executable, "-c", script])
    assert (done.stderr, done.stdout.splitlines()[-1]) == ("", "[]")
    assert "has finished" in done.stdout


def test_what_is_no_run_is_refused(commands, tmp_path):
    assert "holds no run" in commands.refusal("status", f"--base_dir={tmp_path / 'absent'}")
    assert "--base_dir is required" in commands.refusal("status")
    assert not list(tmp_path.iterdir())


def test_the_heartbeat_goes_on_while_the_loop_is_busy(stored_run, monkeypatch):
    monkeypatch.setattr(heartbeat, "_SECONDS", 0.01)

    def fail():
        with heartbeat.Heartbeat(stored_run):
            first = Status.load(stored_run)
            wait_until(lambda: Status.load(stored_run).time > first.time)
            assert Status.load(stored_run).is_running
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    last = Status.load(stored_run)
    assert (last.is_running, last.error) == (False, "ZeroDivisionError")


def test_lines_carry_the_time_and_are_kept_with_the_run(commands, stored_run):
    commands.json("loop", f"--base_dir={stored_run.root}", "--komi=3", "--window_size=5")
    *lines, result = commands.out.splitlines()
    assert json.loads(result)["generation"] == 6
    said = lines + commands.err.splitlines()
    assert len(said) > 5
    assert all(re.match(TIME, line) for line in said)
    assert sorted(stored_run.log.read_text().splitlines()) == sorted(said)


def test_a_terminal_gets_no_times(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    logged = []
    with console.timed(logged.append):
        console.say("plain")
    assert capsys.readouterr().out == "plain\n"
    assert re.fullmatch(f"{TIME}plain", *logged)


def test_the_log_is_bounded_and_ends_with_the_failure(stored_run, monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 1000)

    def fail():
        with log.kept(stored_run) as kept:
            kept.open()
            for number in range(500):
                console.say(f"line {number}, 100%")
            raise OSError("the cause")

    with pytest.raises(OSError, match="the cause"):
        fail()
    parts = sorted(stored_run.root.glob("loop.log*"), reverse=True)
    assert [path.stat().st_size <= 1000 for path in parts] == [True, True]
    *_, before, last = "".join(path.read_text() for path in parts).splitlines()
    assert before.endswith("line 499, 100%")
    assert last.endswith("minigo: the cause")
