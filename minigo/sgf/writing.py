"""Writes games as SGF."""

from collections.abc import Sequence

from sgfmill import sgf

from minigo.game import BLACK, Game, colour_of_move


def dumps(game: Game, comments: Sequence[str] = ()) -> bytes:
    """A game as UTF-8 SGF, with a comment for each move if given. sgfmill escapes all text."""
    size = game.board_size
    record = sgf.Sgf_game(size)
    root = record.get_root()
    root.set("RU", "Chinese")
    root.set("KM", game.komi)
    root.set("RE", game.result)
    for key, name in (("PB", game.black), ("PW", game.white)):
        root.set(key, name.encode(errors="replace").decode())  # File names need not be UTF-8.
    for number, action in enumerate(game.moves):
        key = "B" if colour_of_move(number) == BLACK else "W"
        node = record.extend_main_sequence()
        if action == size * size:
            node.set_raw(key, b"")
        else:
            row, col = divmod(action, size)
            node.set(key, (size - 1 - row, col))  # sgfmill counts rows from the bottom.
        if comments:
            node.set("C", comments[number])
    return record.serialise(wrap=None)
