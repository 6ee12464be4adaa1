"""Lists the worst moves of each game, with the points that they lost and a better move.

FILES are SGF files, folders or archives. --output writes the games with comments and variations
as SGF, or as one HTML page. A game that cannot be reviewed is named and skipped.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from flags.settings import Settings
from minigo import board_mix, files, model_file
from minigo.errors import InputError
from minigo.go.game_tree import GameTree
from minigo.model_file import Model
from minigo.play import review
from minigo.play.review import Review
from minigo.play.session import Session
from minigo.sgf import archives, trees
from rl_loop import console
from rl_loop.commands import engine_settings
from rl_loop.review import comments, page, table

ARGUMENTS = "FILES..."
FLAGS = ("output", *engine_settings.FLAGS)
MAIN_FLAGS = ("output", "load_file", "num_readouts", "custom", "preset", "json")
DEFAULTS = {"load_file": model_file.ALL_BOARDS, "num_readouts": 100}

_MAX_GAMES = 1000
_MAX_GAMES_IN_PAGE = 50  # A game on 19x19 takes about a megabyte.
_PAGES = (".html", ".htm")


class _Source(NamedTuple):
    """A game that can be reviewed."""

    file: str
    number: int  # in that file
    tree: GameTree

    @property
    def title(self) -> str:
        return self.file if self.number == 1 else f"{self.file}, game {self.number}"


def run(settings: Settings) -> dict[str, Any]:
    output = _output(settings)
    is_page = output is not None and output.suffix.lower() in _PAGES
    model = model_file.load(settings.required_path("load_file"))
    make_evaluator, _ = engine_settings.start(settings, model.config)
    sources, skipped = _read(settings, model, _MAX_GAMES_IN_PAGE if is_page else _MAX_GAMES)
    session = Session(
        make_evaluator(model),
        model.config.board_size,
        config=engine_settings.for_peoples_games(settings),
        seed=settings.seed or None,
    )
    moves, commented, for_page = [], [], []
    for source in sources:
        done = _review(session, source.tree, settings.num_readouts)
        console.say(table.in_words(done, source.title))
        moves += table.moves(done, source.file, source.number)
        if is_page:
            for_page.append((source.title, done))
        elif output:
            commented.append(trees.dumps(comments.commented(done)))
    if output:
        model_name = Path(settings.load_file).name
        data = page.dumps(for_page, model_name, settings.num_readouts) if is_page else None
        files.publish(output, data or b"".join(commented))
        console.say(f"Wrote {output}.")
    return {
        "moves": moves,
        "games": len(sources),
        "skipped": skipped,
        "path": str(output) if output else None,
    }


def _output(settings: Settings) -> Path | None:
    output = settings.path("output")
    if output is None:
        return None
    if output.suffix.lower() not in (".sgf", *_PAGES):
        raise InputError(f"--output={output} must end in .sgf or .html")
    inputs = archives.paths(settings.positional)
    if output.exists() and any(path.exists() and os.path.samefile(path, output) for path in inputs):
        raise InputError(f"--output={output} is also an input; pick another path")
    files.require_writable_file(output)
    return output


def _read(settings: Settings, model: Model, most: int) -> tuple[list[_Source], int]:
    """All games, and how many were skipped. So any refusal comes before the long work."""
    sources: list[_Source] = []
    faults = []
    for place, found in _games(settings.positional):
        try:
            if isinstance(found, InputError):
                raise found
            model.config.on_board(found.tree.facts.board_size)
            sources.append(found)
        except InputError as error:
            faults.append(f"{place}: {error}")
        if len(sources) > most:
            raise InputError(f"there are more than {most:,} games; review fewer at a time")
    if not sources:
        raise InputError(f"nothing was reviewed: {faults[0]}")
    notes = [f"{each.title}: {note}" for each in sources for note in each.tree.facts.notes]
    boards = sorted({each.tree.facts.board_size for each in sources})
    doubts = filter(None, (board_mix.doubt(model.board_sizes, size) for size in boards))
    for line in (*(f"{fault}; skipping it" for fault in faults), *notes, *doubts):
        console.warn(line)
    return sources, len(faults)


def _games(names: list[str]) -> Iterator[tuple[str, _Source | InputError]]:
    number = 0
    for piece in archives.pieces(names):
        number = 0 if piece.is_first else number
        for tree in piece.games(trees.read):
            number += 1
            found = tree if isinstance(tree, InputError) else _Source(piece.name, number, tree)
            yield piece.place(number), found


def _review(session: Session, tree: GameTree, readouts: int) -> Review:
    appraisals = review.appraisals(session, tree, readouts)
    with console.progress_bar(len(tree.main_line()), iterable=appraisals, unit=" positions") as bar:
        return Review(tree, dict(iter(bar)))
