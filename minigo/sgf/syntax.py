"""Splits SGF text into games, nodes and properties. It knows nothing of Go.

Beyond the standard, it takes three things that real files hold: a `]` without its backslash inside
a text, a text that has lost its last `]`, and rows of dashes between properties.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from minigo.errors import InputError

MAX_GAME_BYTES = 2 << 20
MAX_NESTING = 10_000  # Some servers open a variation for every move.

# Where a game of a collection begins: its first node has a property that belongs in a root. The
# first form also works before a file is decoded, and the second with any text in the values.
GAME_START = re.compile(
    rb"\(\s*+;(?:[^;()]{0,1000}?(?<![A-Za-z])(?:GM|FF|SZ)\[\d+\]"
    rb"|(?:\s*+[A-Za-z]{1,64}+(?:\s*+\[[^\]]{0,1000}+\]){1,32}+){0,32}?"
    rb"\s*+(?:GM|FF|SZ|KM|PB|PW|RE)\[[^\\\]]{0,100}+\])"
)
_PROPERTY = rb"(?:[A-Z][A-Za-z]{0,63}+\s*+|[A-Za-z]{1,64}+)\["
# A bracket that is followed by more SGF, and not by more of a text.
END_OF_VALUE = re.compile(rb"\](?=\s*+\[|[\s;(-]*+(?:\)|\Z|" + _PROPERTY + rb"))")

_OPENING = re.compile(rb"\(\s*(?:(;)|(?=[A-Za-z]{1,64}\s*\[))")  # Some roots lack their semicolon.
_TEXT = rb"(?:[^\\\]]++|\\.)*+"
_TOKEN = re.compile(
    rb"[\s-]*+(?:\[(?P<value>" + _TEXT + rb")\]|(?P<name>[A-Za-z]{1,64})|(?P<mark>[;()]))", re.S
)
_MORE_TEXT = re.compile(b"(" + _TEXT + rb")\]", re.S)
_NEW_NODE = re.compile(rb";\s*+[A-Z]{1,2}\[")
# A value that was cut off runs on to the first bracket of the next game. A quoted move is no game.
_SWALLOWED_ROOT = re.compile(rb"\(\s*+;\s*+(?![BW]\[)[A-Za-z]{1,64}+\s*+\[[^\[\]]*+\Z")
# A value that ends in a backslash, or in half a character of a wrong encoding, loses its bracket.
_SWALLOWED_PROPERTY = re.compile(
    rb"(?:\\\]|[\x80-\xff])(?=\s*+(?:\(?;\s*+[BW]\[[a-z]{0,2}|[A-Z]{2}\[[^\[\]]*+)\Z)"
)
_PROSE_AFTER_PARENTHESIS = re.compile(rb"\)\s*+[^()]")
_LOOSE_NODE = re.compile(rb"\s*+;\s*+[BW]\[")
_TEXTS = {"C", "GC", "N", "PB", "PW", "BR", "WR", "BT", "WT", "EV", "GN", "PC", "SO", "US", "CP"}
_LOWER_CASE = string.ascii_lowercase.encode()  # Old files have SiZe for SZ.

Node = dict[str, list[str]]  # each property's values, with their backslashes


class Parsed(NamedTuple):
    """One game's nodes in the order of the file, which puts the main line first."""

    nodes: list[Node]
    parents: list[int]  # of each node; -1 for the root

    @property
    def main_line(self) -> list[Node]:
        """The first branch at each fork."""
        forks = (at for at, parent in enumerate(self.parents) if parent != at - 1)
        return self.nodes[: next(forks, len(self.nodes))]


class _BrokenGameError(InputError):
    """A game whose end is not known. The search for the next one goes on `at` an offset."""

    def __init__(self, message: str, at: int) -> None:
        super().__init__(message)
        self.at = at


def games(data: bytes) -> Iterator[Parsed | InputError]:
    """Each game of UTF-8 text, or why it cannot be read. Text around the games is ignored."""
    at, is_damaged = 0, False
    following = 0  # the next GAME_START, once that has been looked for
    if not _OPENING.search(data):
        yield InputError("it holds no SGF game")
    while opening := _OPENING.search(data, at):
        end = opening.start() + MAX_GAME_BYTES
        if is_damaged:  # Or else each of many unclosed games would be read to the file's end.
            if following < opening.end():
                following = _next_game(data, opening.end())
            end = min(end, following)
        try:
            game, at = _parse(data, opening.end(), end)
        except _BrokenGameError as error:
            at, is_damaged = error.at, True
            yield InputError(str(error))
        else:
            yield game


def _next_game(data: bytes, at: int) -> int:
    match = GAME_START.search(data, at)
    return match.start() if match else len(data)


def _parse(data: bytes, start: int, end: int) -> tuple[Parsed, int]:
    """The game whose root's properties begin at `start`, and the offset after it."""
    game, name, at = Parsed([{}], [-1]), None, start
    current, forks = 0, [-1]  # the node before the next one, and that before each open bracket
    while token := _TOKEN.match(data, at, end):
        at, mark = token.end(), token["mark"]
        if token["name"]:
            name = token["name"].translate(None, _LOWER_CASE).decode()
        elif not mark:
            value, at = _value(data, token, end, is_text=name in _TEXTS)
            if name is None:
                reason = f"the value {value[:20]!r} has no name"
                raise _BrokenGameError(reason, _next_game(data, start))
            game.nodes[-1].setdefault(name, []).append(value)
        elif mark == b";":
            game.nodes.append({})
            game.parents.append(current)
            current = len(game.nodes) - 1
        elif mark == b"(":
            forks.append(current)
        elif _LOOSE_NODE.match(data, at, end):  # No reading of these moves is safe.
            raise _BrokenGameError("a move follows a closing bracket", _next_game(data, start))
        else:
            current = forks.pop()
        if not forks:
            return game, at
        if len(forks) > MAX_NESTING:
            reason = f"its variations nest more than {MAX_NESTING:,} deep"
            raise _BrokenGameError(reason, _next_game(data, start))
        name = None if mark else name
    raise _BrokenGameError(_why_unfinished(data, start, at), _next_game(data, start))


def _value(data: bytes, token: re.Match[bytes], end: int, is_text: bool) -> tuple[str, int]:
    """A value with any stray bracket escaped, and the offset after it."""
    value, start, at = token["value"], token.start("value"), token.end()
    if b"[" in value:
        if root := _SWALLOWED_ROOT.search(value):
            raise _BrokenGameError("it is cut short", start + root.start())
        if lost := _SWALLOWED_PROPERTY.search(value):
            kept = value[: lost.end()].removesuffix(b"\\]")
            return kept.decode(errors="replace"), start + lost.end()
    parts = [value]
    while is_text and _goes_on(data, at, end, last_part=parts[-1]):
        more = _MORE_TEXT.match(data, at, end)
        if more is None or _NEW_NODE.search(more[1]):  # No move may vanish into a text.
            break
        parts.append(more[1])
        at = more.end()
    return b"\\]".join(parts).decode(errors="replace"), at


def _goes_on(data: bytes, at: int, end: int, last_part: bytes) -> bool:
    """Whether the bracket before `at` seems to be a part of a text."""
    closes_own_bracket = last_part.count(b"[") > last_part.count(b"]")
    if closes_own_bracket and _PROSE_AFTER_PARENTHESIS.match(data, at, end):
        return True
    return not END_OF_VALUE.match(data, at - 1, end)


def _why_unfinished(data: bytes, start: int, at: int) -> str:
    rest = data[at : at + 20]
    if not rest.strip() or GAME_START.search(data, start, at + len(rest)):
        return "it is cut short"
    if at - start > MAX_GAME_BYTES // 2:
        return f"it does not end within {MAX_GAME_BYTES >> 20} MiB"
    return f"it is cut short or not SGF at {rest.decode(errors='replace').strip()!r}"
