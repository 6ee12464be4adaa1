"""Turns an SGF file into UTF-8 before it is parsed.

That order matters: in Shift_JIS, GBK and Big5 the second byte of a character may be that of `]` or
of a backslash. A game is in the encoding that its `CA` names. Without one, chardet is asked.
"""

import codecs
import re

import chardet

from minigo.sgf.syntax import END_OF_VALUE, GAME_START

__all__ = ["GAME_START", "to_utf8"]

_DECLARED = re.compile(rb"(?<![A-Za-z])CA\[\s*([-\w.]{1,40})\s*\]")
# Programs that name these write the larger set.
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
# Those of Go programs. Two players' names are too little text to choose among all that exist.
_USUAL = ("utf-8", "utf-8-sig", "utf-16", "cp932", "gb18030", "cp949", "big5", "cp1251", "cp1252")


def to_utf8(data: bytes) -> bytes:
    """Each game of a collection may have its own encoding."""
    starts = [0, *(match.start() for match in GAME_START.finditer(data))]
    games = (data[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    return b"".join(
        game.decode(_declared(game) or _detected(game), "replace").encode() for game in games
    )


def _detected(game: bytes) -> str:
    # Hundreds of moves would pass for Latin text, and outweigh the names.
    words = b"\n".join(part for part in END_OF_VALUE.split(game) if not part.isascii())
    return chardet.detect(words, include_encodings=_USUAL)["encoding"] or "utf-8"


def _declared(game: bytes) -> str | None:
    """None unless `CA` names an encoding in which `CA` itself could have been written."""
    match = _DECLARED.search(game)
    try:
        name = codecs.lookup(match[1].decode() if match else "").name
        keeps_syntax = b"(;B[]\\)".decode(name, "replace") == "(;B[]\\)"
    except (LookupError, UnicodeError):
        return None
    return _SUPERSETS.get(name, name) if keeps_syntax else None
