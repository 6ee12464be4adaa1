"""Writes games as SGF."""

from collections.abc import Sequence

from sgfmill import sgf

from minigo import rule_sets
from minigo.game import BLACK, WHITE, Game, colour_of_move
from minigo.go.record import Move, Record, Setup


def dumps(game: Game, comments: Sequence[str] = ()) -> bytes:
    """A game as UTF-8 SGF, with a comment for each move if given. sgfmill escapes all text."""
    tree = sgf.Sgf_game(game.board_size)
    root = tree.get_root()
    root.set("RU", "Chinese")
    root.set("KM", game.komi)
    root.set("RE", game.result)
    _set_players(root, (game.black, game.white))
    for number, action in enumerate(game.moves):
        node = _add_move(tree, colour_of_move(number), action)
        if comments:
            node.set("C", comments[number])
    return tree.serialise(wrap=None)


def dumps_record(record: Record) -> bytes:
    """The same for a game that may have stones set up and may go on, so it gets no result."""
    tree = sgf.Sgf_game(record.board_size)
    root = tree.get_root()
    root.set("KM", record.komi or 0.0)
    if record.rules:
        root.set("RU", rule_sets.sgf_name(record.rules))
    if record.handicap:
        root.set("HA", record.handicap)
    if any(record.players):
        _set_players(root, record.players)
    for number, step in enumerate(record.steps):
        if isinstance(step, Move):
            _add_move(tree, step.colour, step.action)
        elif step.points or number == len(record.steps) - 1:  # A move would tell the turn.
            _set_up(tree.extend_main_sequence() if number else root, step, record.board_size)
    return tree.serialise(wrap=None)


def _set_players(root: sgf.Tree_node, names: tuple[str, str]) -> None:
    for key, name in zip(("PB", "PW"), names, strict=True):
        root.set(key, name.encode(errors="replace").decode())  # File names need not be UTF-8.


def _add_move(tree: sgf.Sgf_game, colour: int, action: int) -> sgf.Tree_node:
    node, key, size = tree.extend_main_sequence(), "B" if colour == BLACK else "W", tree.get_size()
    if action == size * size:
        node.set_raw(key, b"")
    else:
        node.set(key, _point(action, size))
    return node


def _set_up(node: sgf.Tree_node, setup: Setup, size: int) -> None:
    black, white, empty = (
        [_point(action, size) for action, content in setup.points.items() if content == wanted]
        for wanted in (BLACK, WHITE, 0)
    )
    node.set_setup_stones(black, white, empty)
    node.set("PL", "b" if setup.to_play == BLACK else "w")


def _point(action: int, size: int) -> tuple[int, int]:
    row, col = divmod(action, size)
    return size - 1 - row, col  # sgfmill counts rows from the bottom.
