"""Turns an SGF file into UTF-8 before it is parsed.

That order matters: in Shift_JIS, GBK and Big5 the second byte of a character may be that of `]` or
of a backslash. Many files name no encoding or a wrong one, so the syntax has the last word.
"""

import codecs
import re

# Where a game of a collection begins: its first node has a property that only a root may have.
GAME_START = re.compile(rb"\(\s*;[^;()]{0,1000}?(?<![A-Za-z])(?:GM|FF|SZ)\[\d+\]")

_DECLARED = re.compile(rb"(?<![A-Za-z])CA\[\s*([-\w.]{1,40})\s*\]")
_USUAL = ("cp932", "gb18030", "cp949", "big5", "latin-1")
# Programs that name these write the larger set.
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
_END_OF_VALUE = re.compile(r"(?<!\\)\](?=\s*(?:[\[;()]|[A-Za-z]+\s*\[))")
# Undecodable bytes, control codes, private use and half-width katakana.
_UNLIKELY = re.compile("[\ufffd\x80-\x9f\ue000-\uf8ff\uff61-\uff9f]")


def to_utf8(data: bytes) -> bytes:
    """Each game of a collection may have its own encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace").encode()
    if _is_utf8(data):
        return data
    starts = [0, *(match.start() for match in GAME_START.finditer(data))]
    games = (data[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))
    return b"".join(game if _is_utf8(game) else _decode(game).encode() for game in games)


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def _decode(game: bytes) -> str:
    readings = (game.decode(name, "replace") for name in (*_declared(game), *_USUAL))
    return max(readings, key=_plausibility)


def _plausibility(text: str) -> tuple[int, int]:
    """First brackets that end a value against those that stand astray, and then the characters."""
    proper = len(_END_OF_VALUE.findall(text))
    astray = text.count("]") - text.count("\\]") - proper
    return proper - astray, -len(_UNLIKELY.findall(text))


def _declared(game: bytes) -> tuple[str, ...]:
    match = _DECLARED.search(game)
    try:
        name = codecs.lookup(match[1].decode() if match else "").name
        keeps_syntax = b"(;B[]\\)".decode(name, "replace") == "(;B[]\\)"
    except (LookupError, UnicodeError):
        return ()
    return (_SUPERSETS.get(name, name),) if keeps_syntax else ()
