"""Looks after the tables of games in Bigtable.

`status` shows the counters. `export` writes the last --window_size games of both tables into
--output_dir. `import` adds the games in FILES to the table. `trim` deletes all but the last
--keep_games games of each table.
"""

from typing import Any

from flags import configs
from flags.settings import Settings
from minigo import files
from minigo.errors import InputError
from preprocessing import record_files
from rl_loop import console
from rl_loop.run import game_source

_ACTIONS = ("status", "export", "import", "trim")

ARGUMENTS = "status|export|import FILES...|trim"
FLAGS = (*configs.TABLE_FLAGS, "window_size", "output_dir", "keep_games")
DEFAULTS = {"use_bt": True}


def run(settings: Settings) -> dict[str, Any]:
    action, *names = settings.positional or [""]
    if action not in _ACTIONS or (names and action != "import"):
        raise InputError(f"say what to do: minigo bigtable {ARGUMENTS}")
    if action == "trim" and settings.keep_games is None:
        raise InputError("`trim` deletes games for good, so it needs --keep_games")
    table = configs.bigtable(settings)
    if table is None:
        raise InputError("`bigtable` has no use for --nouse_bt")
    if action == "export":
        files.require_writable_folder(settings.required_path("output_dir"))
    if action == "import":
        records = record_files.survey(names, console.warn)
        game_source.require_fit(table, records.shape)
    from preprocessing import bigtable
    from preprocessing.bigtable import transfer

    with bigtable.open_queues(table, bigtable.Patience(warn=console.warn)) as (main, no_resign):
        if action == "status":
            result = {
                "latest_game_number": main.latest_game_number,
                "wait_for_game_number": main.read_wait_cell(),
                "latest_nr_game_number": no_resign.latest_game_number,
            }
        elif action == "trim":
            result = {"deleted": sum(q.trim(settings.keep_games) for q in (main, no_resign))}
        elif action == "import":
            result = transfer.import_games(main, records.paths, console.warn)._asdict()
        else:
            folder = settings.required_path("output_dir")
            moved = [
                transfer.export_games(queue, table.window_size, folder, console.warn)
                for queue in (main, no_resign)
            ]
            result = transfer.Moved(*map(sum, zip(*moved, strict=True)))._asdict()
    console.say(", ".join(f"{name.replace('_', ' ')}: {value}" for name, value in result.items()))
    return result
