"""Turns SGF files, folders and archives into training records.

Only main lines are read. A game that is damaged, illegal or on another board is skipped, and
--verbose=2 names every one. The board is the commonest, unless --board_size is given. A game that
--output_dir holds already is not written again.
"""

from typing import Any

from flags.settings import Settings
from minigo import board_mix, files
from minigo.errors import InputError
from minigo.sgf import archives
from rl_loop import console
from rl_loop.config import available_cores
from rl_loop.importing.importer import ImportConfig, Tally, import_games

ARGUMENTS = "FILES..."
FLAGS = ("output_dir", "board_size", "input_features", "games_per_shard", "workers", "verbose")
DEFAULTS = {"games_per_shard": 64}


def run(settings: Settings) -> dict[str, Any]:
    folder = settings.required_path("output_dir")
    archives.paths(settings.positional)  # It refuses wrong names before the folder is made.
    files.require_writable_folder(folder)
    has_board = settings.given("board_size") or settings.given("preset")
    config = ImportConfig(
        names=settings.positional,
        folder=folder,
        board_size=settings.board_size if has_board else None,
        input_features=settings.input_features,
        games_per_shard=settings.games_per_shard,
        workers=(settings.given("workers") and settings.workers) or available_cores(),
        names_every_game=settings.verbose >= 2,
    )
    tally = import_games(config)
    skipped = tally.skipped.counts.total()
    if not tally.games:
        in_all = f" (skipped: {tally.skipped.summary()})" if skipped > 1 else ""
        raise InputError(f"nothing was imported: {next(tally.skipped.lines())}{in_all}")
    if not config.names_every_game:
        for line in (*tally.skipped.lines("; skipping it"), *tally.corrected.lines()):
            console.warn(line)
    console.say(_in_words(tally, config))
    return {
        "games": tally.games,
        "new_games": tally.new_games,
        "positions": tally.positions,
        "skipped": skipped,
        "reasons": dict(tally.skipped.counts),
        "board_size": tally.board_size,
    }


def _in_words(tally: Tally, config: ImportConfig) -> str:
    known, skipped = tally.games - tally.new_games, tally.skipped.counts.total()
    return (
        f"Imported {console.counted(tally.positions, 'position')} of "
        f"{console.counted(tally.games, 'game')} on "
        f"{board_mix.name(tally.board_size)} to {config.folder}"
        + (f", which had {known:,} of those games already" if known else "")
        + f", and skipped {skipped:,}"
        + (f": {tally.skipped.summary()}." if skipped else ".")
    )
