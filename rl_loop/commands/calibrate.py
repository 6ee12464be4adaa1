"""Plays the matches that fix a rating scale, and writes the scale with their results.

SCALE is a file in the format of docs/ratings.md, and by default the 9x9 scale that comes with
minigo. Its ratings are ignored and found anew. But if it has matches for only some of its players,
those keep their ratings, and the others are placed among them. With --eval_sgf_dir it can be
stopped and continued.
"""

from pathlib import Path
from typing import Any

import numpy as np

from flags.settings import Settings
from minigo import files
from minigo.config import MatchConfig
from minigo.errors import InputError
from rl_loop import console, outputs
from rl_loop.commands import match_settings
from rl_loop.evaluation import scale
from rl_loop.tournament import calibration
from rl_loop.tournament.ledger import Ledger

ARGUMENTS = "[SCALE]"
FLAGS = ("export_path", "eval_sgf_dir", "num_evaluation_games", *match_settings.VENUE_FLAGS)
MAIN_FLAGS = (
    "export_path",
    "eval_sgf_dir",
    "num_evaluation_games",
    "workers",
    "ray_address",
    "preset",
    "json",
)
DEFAULTS = {"num_evaluation_games": 480}

_PACKAGED = scale.FOLDER / "9x9.json"


def run(settings: Settings) -> dict[str, Any]:
    if len(settings.positional) > 1:
        raise InputError("name one scale, or none for the one that comes with minigo")
    match_settings.require_workers(settings)
    source = Path(settings.positional[0]).expanduser() if settings.positional else _PACKAGED
    draft, target = scale.read(source), settings.path("export_path")
    planned = calibration.meetings(draft, source.parent, settings.num_evaluation_games)
    if target is not None:
        outputs.require_export_path(target, [source])
    match = MatchConfig(draft.board_size, draft.komi, opening_moves=draft.opening_moves)
    ledger = Ledger(match, settings.path("eval_sgf_dir"))

    rng = np.random.default_rng([settings.seed, ledger.bouts] if settings.seed else None)
    owed = sum(calibration.games_owed(meeting, ledger) for meeting in planned)
    with (
        match_settings.venue(settings, match_settings.equipment(settings)) as venue,
        console.progress_bar(owed, unit=" games") as bar,
    ):
        for bout, outcome in venue.play(calibration.bouts_owed(planned, ledger, match, rng)):
            ledger.record(bout, outcome)
            bar.update(outcome.score.games)

    found = calibration.fitted(draft, planned, ledger)
    ratings = found.ratings_with_landmarks
    for name, rating in ratings.items():
        console.say(f"{rating:6.0f}  {name}")
    if target is not None:
        files.publish(target, scale.dumps(found))
        console.say(f"Wrote {target}.")
    return {
        "games": sum(each.wins + each.losses + each.draws for each in found.matches),
        "rows": [{"name": name, "rating": rating} for name, rating in ratings.items()],
    }
