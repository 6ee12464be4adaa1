"""Says whether a run is running, stopped, finished or dead, and how it is doing.

It works from any machine that sees the run's directory, and changes nothing there.
"""

import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm

from flags.settings import Settings
from minigo import board_mix
from minigo.errors import InputError
from rl_loop import console
from rl_loop.evaluation import standings, trend
from rl_loop.report import strength
from rl_loop.report.overview import Overview
from rl_loop.run import board_history, disk_use
from rl_loop.run.metrics import Metrics
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status

ARGUMENTS = "[RUN]"
FLAGS = ("base_dir",)

_MEASURING_SECONDS = 0.3


def run(settings: Settings) -> dict[str, Any]:
    directory = RunDirectory(_root(settings))
    directory.require_run()
    overview = Overview.of(
        directory, directory.read_metrics(), Status.load(directory, console.warn)
    )
    raised = overview.alarms
    facts = {**_facts(overview), **_disk(overview), "alarms": [alarm.name for alarm in raised]}

    console.say(f"{directory.root}: {overview.outlook}\n")
    for label, text in _rows(facts, overview.history).items():
        console.say(f"  {label:12}{text}")
    console.say(f"  {'Alarms':12}{', '.join(facts['alarms']) or 'none'}")
    for alarm in raised:
        console.say(f"\n{alarm}")
    return facts


def _root(settings: Settings) -> Path:
    if len(settings.positional) + bool(settings.base_dir) > 1:
        raise InputError("name one run, as in `minigo status --base_dir=runs/9x9`")
    if settings.positional:
        return Path(settings.positional[0]).expanduser()
    return settings.required_path("base_dir")


def _facts(overview: Overview) -> dict[str, Any]:
    history, status, live = overview.history, overview.status, overview.live_status
    published = overview.directory.newest_generation() or 0
    facts: dict[str, Any] = {
        "state": overview.state,
        "generation": max(published, history[-1]["generation"] if history else 0),
        **overview.totals._asdict(),
        **overview.rates._asdict(),
        "seconds_left": overview.seconds_left,
        "workers": live.workers if live else 0,
        "writers": live.writers if live else 0,
        "host": status and status.host,
        "pid": live and live.pid,
        "error": status.error if status and overview.state == "dead" else None,
    }
    if rated := standings.last_rated(history):
        facts["rated_generation"] = rated["generation"]
    return facts | strength.facts(history)


def _disk(overview: Overview) -> dict[str, int]:
    """A large run takes too long to measure, and then the loop's last figure serves."""
    root, status = overview.directory.root, overview.status
    size, is_whole = disk_use.measure(root, _MEASURING_SECONDS)
    if not is_whole and status:
        size = max(size, status.disk_bytes)
    return {
        "disk_bytes": size,
        "disk_bytes_is_exact": is_whole,
        "free_bytes": shutil.disk_usage(root).free,
    }


def _rows(facts: dict[str, Any], history: list[Metrics]) -> dict[str, str]:
    rows = {
        "State": facts["state"],
        "Generation": f"{facts['generation']:,}, after {tqdm.format_interval(facts['seconds'])}",
        "Games": f"{facts['games']:,}",
        "Speed": "{games_per_minute:,.0f} games a minute, {evaluations_per_second:,.0f} "
        "evaluations and {examples_per_second:,.0f} trained examples a second".format(**facts),
        "Rating": "none yet",
    }
    if line := standings.last_rated(history):
        rows["Rating"] = f"generation {line['generation']} is {strength.describe_rating(line)}"
        if expected := strength.describe_expected_scores(line):
            rows["Expected"] = expected
        if gain := trend.gain(history):
            rows["Gain"] = f"{gain.lead} since half its age"
        rows["Verdict"] = strength.verdict(history)
    if main_size := board_history.main_size(history):
        rows["Rating"] += f", on {board_mix.name(main_size)}"
        for size, own in strength.on_other_boards(history).items():
            rows[f"On {board_mix.name(size)}"] = strength.describe_board(own)
    if facts["pid"]:
        rows["Loop"] = "process {pid} on {host}".format(**facts)
        rows["Workers"] = f"{facts['workers']} of its own are alive"
        if facts["writers"] > facts["workers"]:
            rows["Workers"] += f"; games have lately come from {facts['writers']}"
    used, free = (tqdm.format_sizeof(facts[key], "B") for key in ("disk_bytes", "free_bytes"))
    rows["Disk"] = f"{'' if facts['disk_bytes_is_exact'] else 'at least '}{used} used, {free} free"
    return rows
