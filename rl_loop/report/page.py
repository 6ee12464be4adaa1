"""Fills the page's template. Jinja escapes every value, and no script but its own may run."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import jinja2

from minigo import files, version
from rl_loop.evaluation import standings
from rl_loop.pages import templates
from rl_loop.report import games, plots, strength
from rl_loop.report.runs import Run, clock

MAX_RUNS = 8  # as many as the palette has colours
_TABLE_ROWS = 200


def template(name: str) -> jinja2.Template:
    return templates.load(f"report/{name}")


def write(runs: Sequence[Run], path: Path, note: Callable[[str], None]) -> None:
    script = templates.joined("pages/words.js", "pages/board.js", "report/viewer.js")
    page = template("page.html").render(
        runs=runs,
        sections=plots.sections(runs),
        games=[game for run in runs for game in games.recent(run, note)],
        heat_maps=[(run, rows) for run in runs if (rows := games.heat_maps_by_board(run.history))],
        histories=[(run, plots.numbered_events(run)) for run in runs],
        clock=clock,
        table_rows=_TABLE_ROWS,
        describe_match=standings.describe_match,
        other_boards=strength.other_boards_in_brief,
        style=templates.joined("pages/board.css", "report/page.css"),
        script=script,
        script_hash=templates.script_hash(script),
        written=clock(time.time()),
        version=version.current(),
    )
    files.publish(path, page.encode(errors="replace"))  # File names need not be UTF-8.
