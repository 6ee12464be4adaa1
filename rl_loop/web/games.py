"""The answers that need only the rules: positions, counts, and games from and to SGF."""

import itertools

import numpy as np

from minigo import board_mix
from minigo.errors import InputError
from minigo.game import Game
from minigo.go import final_count
from minigo.go.position import IllegalMoveError, Position
from minigo.play import score_sheet
from minigo.play.current_game import CurrentGame
from minigo.sgf import encodings, reading, syntax, trees
from minigo.sgf.syntax import Parsed
from rl_loop import console
from rl_loop.pages import shapes
from rl_loop.pages.shapes import Action, GameShape, Json, Shape

MAX_FILE_BYTES = 4 << 20
_LISTED_GAMES = 500  # of a collection


class GameQuestion(Shape):
    """About a game, or about the position at its last node."""

    game: GameShape


class CountQuestion(GameQuestion):
    dead: list[Action]  # A chain is dead if any of its stones is named.


def position(question: GameQuestion) -> Json:
    """The stones, and why each empty point that may not be played may not."""
    found = _position_of(question.game)
    is_barred = (found.legal_moves()[:-1] == 0) & (found.stones.ravel() == 0)
    illegal = {action: _objection(found, action) for action in np.flatnonzero(is_barred).tolist()}
    return {**shapes.of_position(found), "illegal": illegal}


def count(question: CountQuestion) -> Json:
    found, named = _position_of(question.game), set(question.dead)
    chains = found.chains()
    counted = final_count.without(found, [x for x in chains if named.intersection(x)])
    sheet = score_sheet.of_count(found, counted)
    return {
        "chains": chains,
        "dead": list(itertools.chain(*counted.dead)),
        "mayMark": found.rules is None or found.rules.agrees_on_dead,
        "territory": sheet.territory.tolist(),
        "lines": sheet.lines,
        "score": counted.score,
        "result": Game(found.board_size, 0, (), counted.score).result,
    }


def sgf(question: GameQuestion) -> Json:
    return {"text": trees.dumps(question.game.tree()).decode()}


def open_file(data: bytes, number: int, is_text: bool) -> Json:
    """One game of a file, counted from 0, and the titles of all.

    Pasted text has been decoded already, whatever encoding it names.
    """
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
    found = syntax.games(data if is_text else encodings.to_utf8(data))
    games = list(itertools.islice(found, _LISTED_GAMES + 1))
    titles = [f"{at}. {_title(game)}" for at, game in enumerate(games[:_LISTED_GAMES], 1)]
    if not 0 <= number < len(titles):
        raise InputError(f"it has no game number {number + 1}")
    tree = trees.tree_of(games[number])
    if isinstance(tree, InputError):
        if len(games) == 1:
            raise tree
        return {"titles": titles, "game": None, "notes": [f"game {number + 1}: {tree}"]}
    notes = list(tree.facts.notes)
    if len(games) > _LISTED_GAMES:
        notes.append(f"only the first {_LISTED_GAMES} games are listed")
    return {"titles": titles, "game": shapes.of_tree(tree), "notes": notes}


def _position_of(game: GameShape) -> Position:
    """With White's due for a handicap in its komi."""
    current = CurrentGame(game.size, game.komi)
    current.replace(game.line())
    return current.position()


def _objection(position: Position, action: int) -> str:
    try:
        position.copy().play(action)
    except IllegalMoveError as error:
        return str(error)
    raise AssertionError("the rules disagree with themselves")


def _title(game: Parsed | InputError) -> str:
    record = reading.record_of(game)
    if isinstance(record, InputError):
        return "(cannot be read)"
    players = " against ".join(name[:40] for name in record.players if name)
    facts = [players, board_mix.name(record.board_size), console.counted(len(record.moves), "move")]
    return ", ".join(filter(None, facts))
