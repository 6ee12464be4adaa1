"""Writes one HTML page about a run: its verdict, alarms, curves and recent games.

Further RUNs are drawn on the same charts. With a --report_path that ends in .svg, it draws the
runs' pooled learning curve instead.
"""

import os
from pathlib import Path
from typing import Any

from flags.settings import Settings
from minigo import files
from minigo.errors import InputError
from rl_loop import console
from rl_loop.report import curve, page
from rl_loop.report.runs import Run
from rl_loop.run import events
from rl_loop.run.run_directory import RunDirectory
from rl_loop.run.status import Status

ARGUMENTS = "[RUN...]"
FLAGS = ("base_dir", "report_path")


def run(settings: Settings) -> dict[str, Any]:
    roots = [Path(word).expanduser() for word in settings.positional]
    if settings.base_dir or not roots:
        roots.insert(0, settings.required_path("base_dir"))
    roots = list({os.path.realpath(root): root for root in roots}.values())
    if len(roots) > page.MAX_RUNS:
        raise InputError(f"a report takes at most {page.MAX_RUNS} runs, not {len(roots)}")
    runs = [_read(RunDirectory(root)) for root in roots]
    first = runs[0].directory
    path = settings.path("report_path") or (first.comparison if runs[1:] else first.report)
    if path.suffix.lower() not in (".html", ".htm", ".svg"):
        raise InputError(f"--report_path={path} must end in .html or .svg")
    files.require_writable_file(path)
    if path.suffix.lower() == ".svg":
        curve.write(runs, path)
    else:
        page.write(runs, path, console.note)
    for each in runs:
        console.say(f"{each.name}: {each.verdict}.")
    console.say(f"The report is {path}")
    alarms = [alarm.name for each in runs for alarm in each.alarms]
    return {"path": str(path), "alarms": alarms, "state": runs[0].overview.state}


def _read(directory: RunDirectory) -> Run:
    directory.require_run()
    events.read(directory, console.warn)  # The page would pass over any damage in silence.
    history, status = directory.read_metrics(), Status.load(directory, console.warn)
    return Run(str(directory.root), directory, history, status)
