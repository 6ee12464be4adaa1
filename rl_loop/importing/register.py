"""Which games an output folder holds already. It is kept on disk, so that memory stays flat."""

import sqlite3
from collections.abc import Iterable


class Register:
    """Counts each game's copies: those in the folder, and those met so far in the input.

    Short games may well be played twice. So the second copy in the input is new unless the folder
    has two.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute(
            "CREATE TABLE games (key TEXT PRIMARY KEY, stored INT, met INT) WITHOUT ROWID"
        )

    def add_stored(self, keys: Iterable[str]) -> None:
        self._database.executemany(
            "INSERT INTO games VALUES (?, 1, 0) "
            "ON CONFLICT (key) DO UPDATE SET stored = stored + 1",
            ((key,) for key in keys),
        )

    def meet(self, key: str) -> str | None:
        """The id for this copy of a game, or None if the folder has it."""
        self._database.execute(
            "INSERT INTO games VALUES (?, 0, 1) ON CONFLICT (key) DO UPDATE SET met = met + 1",
            (key,),
        )
        query = "SELECT stored, met FROM games WHERE key = ?"
        stored, met = self._database.execute(query, (key,)).fetchone()
        return f"{key}-{met}" if met > stored else None

    def close(self) -> None:
        self._database.close()
