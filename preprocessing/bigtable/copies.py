"""A compressed copy of each game in one cell, which a loop reads instead of the game's many rows.

It is a ninth of their size, and each row costs a reader far more than its bytes do. The cell is in
the game's first row. Minigo neither writes nor reads it.
"""

from __future__ import annotations

import contextlib
from typing import Sequence

from zlib_ng import zlib_ng

from minigo.errors import InputError
from preprocessing import tfrecord

COLUMN = "copy"
_COMPRESSION_LEVEL = 2


def dumps(game_id: str, records: Sequence[bytes]) -> bytes:
    """The game's id comes first, since a table whose counter is set back uses rows again."""
    return zlib_ng.compress(tfrecord.frames([game_id.encode(), *records]), _COMPRESSION_LEVEL)


def records_in(copy: bytes, game_id: str) -> list[bytes]:
    """None of them if the copy is damaged, or is of another game."""
    with contextlib.suppress(InputError, zlib_ng.error):  # type: ignore[arg-type]
        parts = tfrecord.unframed(zlib_ng.decompress(copy))
        if parts[:1] == [game_id.encode()]:
            return parts[1:]
    return []
